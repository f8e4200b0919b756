/* The table of commands, and the help that is printed from it. */
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "config/config.h"

#define TAKES(name) OPTION_BIT(OPTION_##name)
#define TAKES_CAPS (TAKES(SUSPEND_AFTER) - TAKES(CAPS))
#define TAKES_POLICY (TAKES(CWD) - TAKES(SUSPEND_AFTER))
#define TAKES_CLAIM                                                                                \
    (TAKES(TEMPLATE) | TAKES(PROVIDER) | TAKES(ENV) | TAKES(LABEL) | TAKES(WAIT) | TAKES_CAPS)
#define TAKES_PROGRAM (TAKES(CWD) | TAKES(TIMEOUT) | TAKES(NO_STDIN))
#define STATUS_HELP                                                                                \
    "Input, output and signals are passed on. The status is the program's own, 128 + N\n"          \
    "after signal N, 124 after a timeout, and 125 if warmbox itself failed."
#define ON_MANY .usage = "[ID...]", .max_operands = INT_MAX, .options = TAKES(LABEL) | TAKES(JSON)
#define FROM_CHECKPOINT .usage = "ID [CHECKPOINT]", .min_operands = 1, .max_operands = 2

static command_handler cli_help;

/* clang-format off */
static const struct command commands[] = {
    { .name = "run", .handle = cli_run, .usage = "[--] PROGRAM [ARGUMENT...]",
      .min_operands = 1, .max_operands = INT_MAX, .runs_program = true,
      .options = TAKES_CLAIM | TAKES_PROGRAM,
      .summary = "Run a program in a new sandbox, then delete the sandbox",
      .details = STATUS_HELP },
    { .name = "create", .handle = cli_create,
      .options = TAKES_CLAIM | TAKES_POLICY | TAKES(EXPIRES_IN) | TAKES(JSON),
      .summary = "Create a session and print its id" },
    { .name = "exec", .handle = cli_exec, .usage = "ID [--] PROGRAM [ARGUMENT...]",
      .min_operands = 2, .max_operands = INT_MAX, .runs_program = true,
      .options = TAKES_PROGRAM | TAKES(ENV) | TAKES(BACKGROUND) | TAKES(RESTART) | TAKES(JSON),
      .summary = "Run a program in a session",
      .details = STATUS_HELP "\nWith --json or --background no input or signal is passed on." },
    { .name = "cp", .handle = cli_cp, .usage = "SOURCE TARGET",
      .min_operands = 2, .max_operands = 2,
      .summary = "Copy a file or a folder into or out of a session",
      .details = "One side is ID:PATH, and the other a local path, or - for standard input or output.\n"
                 "A target that is a folder gets the source inside it. FOLDER/. is a folder's contents." },
    { .name = "ls", .handle = cli_ls,
      .options = TAKES(LABEL) | TAKES(STATE) | TAKES(QUIET) | TAKES(JSON),
      .summary = "List sessions" },
    { .name = "show", .handle = cli_show, .usage = "ID", .min_operands = 1, .max_operands = 1,
      .options = TAKES(JSON),
      .summary = "Show a session" },
    { .name = "suspend", .handle = cli_suspend, ON_MANY,
      .summary = "Freeze sessions, and keep their processes" },
    { .name = "hibernate", .handle = cli_hibernate, ON_MANY,
      .summary = "Save the files of sessions, and destroy their sandboxes" },
    { .name = "resume", .handle = cli_resume, ON_MANY,
      .summary = "Wake sessions ahead of their next call" },
    { .name = "checkpoint", .handle = cli_checkpoint, .usage = "ID [NAME]",
      .min_operands = 1, .max_operands = 2, .options = TAKES(JSON),
      .summary = "Save a session's files, and print the checkpoint's id",
      .details = "A name keeps it as long as the session. `warmbox checkpoints ID` lists them." },
    { .name = "checkpoints", .handle = cli_checkpoints, .usage = "ID",
      .min_operands = 1, .max_operands = 1, .options = TAKES(JSON),
      .summary = "List a session's checkpoints, oldest first" },
    { .name = "rm-checkpoint", .handle = cli_rm_checkpoint, .usage = "ID CHECKPOINT",
      .min_operands = 2, .max_operands = 2,
      .summary = "Delete a checkpoint, by its id or name" },
    { .name = "rollback", .handle = cli_rollback, FROM_CHECKPOINT, .options = TAKES(JSON),
      .summary = "Take a session back to a checkpoint",
      .details = "CHECKPOINT is an id or a name; without it, the one that the session stands on.\n"
                 "Processes and unsaved changes are lost. Later checkpoints stay." },
    { .name = "fork", .handle = cli_fork, FROM_CHECKPOINT,
      .options = TAKES(ENV) | TAKES(LABEL) | TAKES(WAIT) | TAKES(EXPIRES_IN) | TAKES(JSON),
      .summary = "Create a session with another's files, and print its id",
      .details = "CHECKPOINT is an id or a name; without it, the files as they are now.\n"
                 "Variables add to the source's, and labels replace them." },
    { .name = "rm", .handle = cli_rm, ON_MANY,
      .summary = "Delete sessions, by id or by label" },
    { .name = "events", .handle = cli_events,
      .options = TAKES(SESSION) | TAKES(AFTER) | TAKES(FOLLOW) | TAKES(JSON),
      .summary = "Print events, oldest first" },
    { .name = "pools", .handle = cli_pools, .options = TAKES(JSON),
      .summary = "Show the pools of ready sandboxes" },
    { .name = "serve", .handle = cli_serve, .options = TAKES(CONFIG),
      .summary = "Run the daemon",
      .details = "SIGHUP reloads the settings. SIGTERM stops it, and leaves sessions for the next one." },
    { .name = "doctor", .handle = cli_doctor, .options = TAKES(CONFIG) | TAKES(JSON),
      .summary = "Say what this host can enforce, and how to mend the rest" },
    { .name = "check-config", .handle = cli_check_config, .usage = "FILE",
      .min_operands = 1, .max_operands = 1,
      .summary = "Validate a settings file" },
    { .name = "purge", .handle = cli_purge, .options = TAKES(CONFIG),
      .summary = "End every session and sandbox of a stopped daemon" },
    { .name = "help", .handle = cli_help, .usage = "[COMMAND | settings]", .max_operands = 1,
      .summary = "Describe a command, or list the settings" },
};
/* clang-format on */

const struct command *command_find(const char *name, struct wb_error *err) {
    const char *names[COUNT_OF(commands) + 3] = { "--help", "--version" };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_equal(commands[i].name, name))
            return &commands[i];
        names[i + 2] = commands[i].name;
    }
    const char *nearest = text_nearest(name, names);
    if (text_resembles(name, nearest))
        wb_fail(err, WB_INVALID, "unknown command \"%.60s\"; did you mean \"%s\"?", name, nearest);
    else
        wb_fail(err, WB_INVALID, "unknown command \"%.60s\"; `warmbox --help` lists this version's",
                name);
    return NULL;
}

static void print_overview(void) {
    puts("Usage: warmbox COMMAND [OPTION...]\n\nWarm, capped sandboxes for agents.\n\nCommands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-14s%s\n", commands[i].name, commands[i].summary);
    puts("\nClients find the daemon through WARMBOX_URL and WARMBOX_TOKEN, or the default state\n"
         "folder. `warmbox COMMAND --help` lists a command's options, and `warmbox --version`\n"
         "prints the version.");
}

void command_print_help(const struct command *command) {
    if (!command) {
        print_overview();
        return;
    }
    printf("Usage: warmbox %s%s%s%s\n\n%s.\n", command->name,
           command->options ? " [OPTION...]" : "", command->usage ? " " : "",
           command->usage ? command->usage : "", command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    puts("\nOptions:");
    options_print_help(command->options | TAKES(HELP));
}

static int cli_help(const struct invocation *call, struct wb_error *err) {
    const char *topic = call->operands[0];
    if (text_equal(topic, "settings")) {
        AUTO_BUFFER struct buffer table = { 0 };
        config_describe(&table);
        fputs(table.data, stdout);
        return 0;
    }
    const struct command *command = topic ? command_find(topic, err) : NULL;
    if (topic && !command)
        return -1;
    command_print_help(command);
    return 0;
}
