#include <criterion/criterion.h>

#include "base/memory.h"
#include "core/grants.h"

#define LIST(...)                                                                                  \
    ((struct strings){ (char *[]){ __VA_ARGS__, NULL }, COUNT_OF(((char *[]){ __VA_ARGS__ })) })

Test(grants, a_session_holds_a_credential_only_while_both_it_and_its_template_name_it) {
    struct gate_request inherits = { 0 }, none = { .has_credentials = true };
    struct gate_request picks = { .has_credentials = true, .credentials = LIST("git") };
    cr_assert(gate_request_holds(&inherits, &LIST("git", "api"), "api"));
    cr_assert(gate_request_holds(&picks, &LIST("git", "api"), "git"));
    cr_assert_not(gate_request_holds(&picks, &LIST("git", "api"), "api"));
    cr_assert_not(gate_request_holds(&none, &LIST("git"), "git"));
    cr_assert_not(gate_request_holds(&picks, &LIST("api"), "git"), "a reload took it away");
    cr_assert_not(gate_request_holds(&inherits, &(struct strings){ 0 }, "git"));
}

Test(grants, a_request_for_a_credential_that_the_template_lacks_is_refused) {
    struct gate_request request = { .has_credentials = true, .credentials = LIST("git") };
    struct wb_error err;
    cr_assert_eq(gate_request_check(&request, &(struct allowlist){ 0 }, &LIST("git"), &err), 0);
    cr_assert_eq(gate_request_check(&request, &(struct allowlist){ 0 }, &LIST("api"), &err), -1);
    cr_assert_str_eq(err.message, "credentials: the template has no \"git\"");
}

Test(grants, a_scope_is_in_excess_only_where_the_template_now_allows_less) {
    struct scope held = { LIST("/data"), LIST("/out") };
    cr_assert_null(scope_excess(&held, &held));
    cr_assert_null(scope_excess(&held, &(struct scope){ LIST("/outer"), LIST("/out", "/data") }));
    cr_assert_str_eq(scope_excess(&held, &(struct scope){ .write = LIST("/out") }), "/data");
    cr_assert_str_eq(scope_excess(&held, &(struct scope){ .read = LIST("/data", "/out") }), "/out");
    cr_assert_str_eq(
        scope_excess(&held, &(struct scope){ LIST("/data", "/out/kept"), LIST("/out") }),
        "/out/kept");
}
