#include <criterion/criterion.h>
#include <string.h>

#include "cli/command.h"

#define AUTO_CALL __attribute__((cleanup(invocation_done)))
#define ARGV(...) ((char *[]){ __VA_ARGS__, NULL })

/* Built here, since the real table would link the whole daemon into this test. */
static const struct command exec = { .usage = "ID PROGRAM",
                                     .min_operands = 2,
                                     .max_operands = INT_MAX,
                                     .runs_program = true,
                                     .options = ~(option_set)0 };

static int parse(struct invocation *call, char **argv, struct wb_error *err) {
    int argc = 0;
    while (argv[argc])
        argc++;
    return invocation_parse(call, &exec, argc, argv, err);
}

static void refused(char **argv, const char *expected) {
    AUTO_CALL struct invocation call = { 0 };
    struct wb_error err;
    cr_assert_eq(parse(&call, argv, &err), -1, "no error with: %s", expected);
    cr_expect(strstr(err.message, expected), "%s", err.message);
}

Test(options, whatever_follows_the_program_belongs_to_it) {
    AUTO_CALL struct invocation call = { 0 };
    struct wb_error err;
    cr_assert_eq(parse(&call, ARGV("exec", "s-1", "--cwd=/a", "ls", "-l", "--", "--help"), &err),
                 0);
    cr_expect_str_eq(invocation_text(&call, OPTION_CWD), "/a");
    cr_assert_eq(call.operand_count, 5);
    cr_expect_str_eq(call.operands[2], "-l");
    cr_expect_str_eq(call.operands[3], "--");
    cr_expect_null(call.options[OPTION_HELP]);
}

Test(options, values_are_kept_as_the_api_takes_them) {
    AUTO_CALL struct invocation call = { 0 };
    struct wb_error err;
    char **argv = ARGV("exec", "-e", "A=b=c", "--memory", "64mi", "--timeout=1m", "s", "--", "-x");
    cr_assert_eq(parse(&call, argv, &err), 0);
    cr_expect_str_eq(json_string_value(json_object_get(call.options[OPTION_ENV], "A")), "b=c");
    cr_expect_eq(json_integer_value(call.options[OPTION_CAPS + WB_CAP_MEMORY]), 64 << 20);
    cr_expect_eq(json_real_value(call.options[OPTION_TIMEOUT]), 60);
    cr_expect_str_eq(call.operands[1], "-x");
}

Test(options, patterns_add_up_and_an_idle_time_can_be_never) {
    AUTO_CALL struct invocation call = { 0 };
    struct wb_error err;
    char **argv = ARGV("exec", "--exclude=a", "--exclude", "*.b", "--suspend-after=never",
                       "--hibernate-after=1.5m", "s", "true");
    cr_assert_eq(parse(&call, argv, &err), 0);
    json_auto_t *patterns = json_pack("[ss]", "a", "*.b");
    cr_expect(json_equal(call.options[OPTION_EXCLUDE], patterns));
    cr_expect_str_eq(invocation_text(&call, OPTION_SUSPEND_AFTER), "never");
    cr_expect_eq(json_real_value(call.options[OPTION_HIBERNATE_AFTER]), 90);
}

Test(options, a_mistake_names_the_option) {
    refused(ARGV("exec", "--memroy=1"), "did you mean --memory?");
    refused(ARGV("exec", "-z"), "unknown option -z");
    refused(ARGV("exec", "-t"), "--template needs a value");
    refused(ARGV("exec", "--json=1"), "--json takes no value");
    refused(ARGV("exec", "--pids", "many"), "--pids: \"many\" is not a whole number");
    refused(ARGV("exec", "-l", "a=1", "-l", "a=2"), "--label: \"a\" is given twice");
    refused(ARGV("exec", "-e", "A"), "is not NAME=VALUE");
    refused(ARGV("exec", "-e", "A=\xFF"), "not UTF-8");
    refused(ARGV("exec", "--exclude", "/var"), "--exclude: \"/var\" is outside");
    refused(ARGV("exec", "--suspend-after", "0"), "below the minimum of 100ms");
    refused(ARGV("exec", "--keep", "1001"), "above the maximum of 1000");
    refused(ARGV("exec", "s-1"), "expected ID PROGRAM");
    refused(ARGV("exec", "", "true"), "is empty");
}
