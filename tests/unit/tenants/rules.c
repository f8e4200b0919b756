/* Who exists, whom a token stands for, and the limits. */
#include <string.h>

#include "unit/tenants/rig.h"

TestSuite(rules, .init = rig_begin, .fini = rig_end);

Test(rules, a_token_stands_for_its_tenant_and_role_until_it_is_revoked) {
    put(unlimited("acme"));
    struct issued member = issue("acme", ROLE_MEMBER), viewer = issue("acme", ROLE_VIEWER);
    struct issued overseer = issue("", ROLE_VIEWER);
    cr_assert_str_eq(who(here, member.secret), "member of acme");
    cr_assert_str_eq(who(here, overseer.secret), "viewer of everything");

    revoke_token("default", member.id);
    cr_assert_str_eq(who(here, member.secret), "member of acme", "it is not that tenant's");
    revoke_token("acme", member.id);
    cr_assert_str_eq(who(here, member.secret), "nobody");
    cr_assert_str_eq(who(here, viewer.secret), "viewer of acme");
    revoke_token("acme", "");
    cr_assert_str_eq(who(here, viewer.secret), "nobody");
    cr_assert_str_eq(who(here, overseer.secret), "viewer of everything");
}

Test(rules, the_config_wins_over_a_run_time_tenant_for_as_long_as_it_names_it) {
    put(unlimited("acme"));
    configure("acme", "from-a-file");
    cr_assert_eq(tenants_find(here, "acme")->max_sessions, 7);
    cr_assert_str_eq(who(here, "from-a-file"), "member of acme");
    cr_assert(strstr(put(unlimited("acme")), "comes from the config"));
    configure(NULL, NULL);
    cr_assert_eq(tenants_find(here, "acme")->max_sessions, NEVER);
    cr_assert_str_eq(who(here, "from-a-file"), "nobody");
}

Test(rules, the_tokens_of_a_tenant_that_left_the_config_pass_to_no_namesake) {
    configure("acme", NULL);
    struct issued token = issue("acme", ROLE_MEMBER);
    configure(NULL, NULL);
    cr_assert_str_eq(who(here, token.secret), "nobody");
    cr_assert_str_eq(try_issue("acme"), "no such tenant");
    put(unlimited("acme"));
    refresh(there);
    cr_assert_str_eq(who(here, token.secret), "nobody");
    cr_assert_str_eq(who(there, token.secret), "nobody");
}

Test(rules, the_default_tenant_keeps_its_tokens_when_it_gets_quotas_and_cannot_be_deleted) {
    struct issued token = issue("default", ROLE_MEMBER);
    struct tenant_config limited = unlimited("default");
    limited.max_sessions = 0;
    cr_assert_str_empty(put(limited));
    cr_assert_eq(tenants_find(here, "default")->max_sessions, 0);
    cr_assert_str_eq(who(here, token.secret), "member of default");
    tenants_condemn(here, "default", note, NULL);
    cr_assert(strstr(await(), "cannot be deleted"));
}

Test(rules, a_condemned_tenant_is_absent_and_its_id_is_taken_until_it_is_removed) {
    put(unlimited("acme"));
    AUTO_FREE char *birth = xstrdup(tenants_birth(here, "acme"));
    struct issued token = issue("acme", ROLE_MEMBER);
    tenants_condemn(here, "acme", note, NULL);
    await();
    cr_assert_null(tenants_find(here, "acme"));
    cr_assert_str_eq(try_issue("acme"), "no such tenant");
    cr_assert(strstr(put(unlimited("acme")), "being deleted"));

    erase("acme");
    cr_assert_str_empty(put(unlimited("acme")));
    cr_assert_str_eq(who(here, token.secret), "nobody");
    cr_assert_str_neq(tenants_birth(here, "acme"), birth);
}

Test(rules, an_id_is_a_name_as_in_the_config) {
    static const char *const bad[] = { "", "-a", ".", "a:b", "a b", "caf\xc3\xa9", "a\n" };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect(strstr(put(unlimited(bad[i])), "a tenant's id is"), "%s", bad[i]);
    cr_expect_str_empty(put(unlimited("9A.b_c-")));
}

Test(rules, tenants_and_tokens_are_refused_past_their_limits) {
    put(unlimited("acme"));
    for (int i = 0; i < 100; i++)
        issue("acme", ROLE_VIEWER);
    cr_expect(strstr(try_issue("acme"), "100 tokens"));
    ask("eval \"for i = 1, 99998 do redis.call('ZADD', 'wb:1:roster:ids', 0, i) end\" 0");
    cr_expect_str_empty(put(unlimited("last")));
    cr_expect(strstr(put(unlimited("surplus")), "100000 tenants"));
    cr_expect_str_empty(put(unlimited("acme")), "one that exists can still be changed");
}

Test(rules, pages_merge_the_config_with_redis_in_order_of_id) {
    put(unlimited("a"));
    put(unlimited("b"));
    put(unlimited("Z"));
    put(unlimited("e"));
    configure("b", NULL);
    tenants_list(here, "", 3, note, NULL);
    cr_expect_str_eq(await(), "Z a b more after b");
    tenants_list(here, "b", 2, note, NULL);
    cr_expect_str_eq(await(), "default e ");
}

static unsigned turns_granted(const struct caller *caller, uint64_t now_ms, struct wb_error *err) {
    unsigned granted = 0;
    while (tenants_take_turn(here, caller, now_ms, err) == 0)
        granted++;
    return granted;
}

Test(rules, a_rate_allows_one_seconds_worth_at_once_and_then_an_even_flow) {
    struct tenant_config tenant = unlimited("acme");
    struct caller caller = { .tenant = "acme" };
    struct wb_error err;
    tenant.max_rate = 4;
    put(tenant);
    cr_assert_eq(turns_granted(&caller, 1000, &err), 4);
    cr_assert(err.code == WB_QUOTA && err.retry_after_ms == 250);
    cr_assert_eq(turns_granted(&caller, 1249, &err), 0);
    cr_assert_eq(turns_granted(&caller, 1250, &err), 1);
    cr_assert_eq(turns_granted(&caller, 99000, &err), 4, "idle time is not saved up");

    tenant.max_rate = 1;
    put(tenant);
    cr_assert_eq(turns_granted(&caller, 100000, &err), 1);
    cr_assert_eq(tenants_take_turn(here, &(struct caller){ .role = ROLE_ADMIN }, 0, &err), 0);
}
