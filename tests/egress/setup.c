/* A template's `setup` has a list of its own, and its sandboxes get nothing of that. */
#include "egress/rig.h"
#include "support/images.h"

static const char *on_busybox(const char *keys) {
    AUTO_TEST_IMAGE struct test_image *image = test_image_busybox();
    test_image_write_layout(image, format("%s/image", warmbox->folder), "v1");
    return format("image: ./image, setup_egress: [" DENIED "], %s", keys);
}

NETWORK(setup, apt_is_told_of_the_proxys_ca_which_an_images_own_store_lacks) {
    SERVE_GATES();
    cr_assert_str_eq(run(create("{}"), "apt-config shell file Acquire::https::CAInfo"),
                     "file='/run/warmbox/ca-bundle.pem'\n");
}

NETWORK(setup, reaches_its_own_list_and_no_further) {
    SERVE_GATES(.template = on_busybox("setup: ['wget -O /page http://" DENIED "/']"));
    cr_assert_eq(count_received("{'kind': 'request'}"), 1);
    const struct session *session = create("{}");
    run(session, "test -s /page && wget -O page http://" OPEN "/");
    EXPECT_DENIED(session, "wget http://" DENIED "/", DENIED, "egress.allow");

    RELOAD_GATES(.template = on_busybox("setup: ['wget http://" OPEN "/ 2>/dev/null']"));
    EXPECT_TEXT(text_at(await_event("{'type': 'build.failed'}"), "error"),
                OPEN ":80 is not allowed: add it to templates.default.setup_egress");
}
