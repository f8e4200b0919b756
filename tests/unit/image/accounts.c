#include "image/accounts.h"

#include <criterion/criterion.h>

#define USER "user:*:1000:1000:user:/home/user:/bin/sh\n"

Test(accounts, user_comes_first_and_replaces_the_images_own) {
    AUTO_BUFFER struct buffer out = { 0 };
    accounts_passwd(
        &out, "root:x:0:0::/:\n\nuser:x:5:5::/:\nusers:x:6:6::/:\nnode:x:1000:1000::/:", "/bin/sh");
    cr_expect_str_eq(out.data, USER "root:x:0:0::/:\nusers:x:6:6::/:\nnode:x:1000:1000::/:\n");
}

Test(accounts, so_does_its_group) {
    AUTO_BUFFER struct buffer out = { 0 };
    accounts_group(&out, "\nuser:x:5:\nwheel:x:10:root\n");
    cr_expect_str_eq(out.data, "user:x:1000:\nwheel:x:10:root\n");
}

Test(accounts, an_image_with_none_gets_root_and_nobody) {
    AUTO_BUFFER struct buffer passwd = { 0 };
    AUTO_BUFFER struct buffer group = { 0 };
    accounts_passwd(&passwd, "", "/bin/sh");
    accounts_group(&group, "");
    cr_expect(strstr(passwd.data, USER "root:x:0:0:") && strstr(passwd.data, "\nnobody:x:65534:"));
    cr_expect_str_eq(group.data, "user:x:1000:\nroot:x:0:\nnogroup:x:65534:\n");
}
