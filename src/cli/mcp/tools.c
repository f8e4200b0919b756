#include "cli/mcp/tools.h"

#include "api/fields.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_PARAMETERS 6

enum kind { STRING, FLAG, COUNT, SECONDS, VARIABLES, ENCODING };

static const char *const schemas[] = {
    [STRING] = "{\"type\": \"string\"}",
    [FLAG] = "{\"type\": \"boolean\"}",
    [COUNT] = "{\"type\": \"integer\", \"minimum\": 0}",
    [SECONDS] = "{\"type\": \"number\", \"minimum\": 0}",
    [VARIABLES] = "{\"type\": \"object\", \"additionalProperties\": {\"type\": \"string\"}}",
    [ENCODING] = "{\"type\": \"string\", \"enum\": [\"text\", \"base64\"]}",
};

struct parameter {
    const char *name;
    enum kind kind;
    const char *description;
    bool required;
    uint64_t maximum; /* 0: none is stated */
};

struct mcp_tool {
    const char *name, *title, *description;
    mcp_handler *handle;
    bool read_only, destructive, idempotent, open_world;
    struct parameter parameters[MAX_PARAMETERS + 1];
};

#define READS .read_only = true, .idempotent = true
#define TAKES(word, type, ...)                                                                     \
    { .name = word, .kind = type, .description = __VA_ARGS__ }
#define NEEDS(word, type, text) TAKES(word, type, text, .required = true)
#define A_PATH "Absolute, or relative to /workspace. ~ is not expanded."
#define AN_ID "The command's id, from run_command."
#define LIST_OFFSET TAKES("offset", COUNT, "How many entries to skip, to read on in a long list.")

/* clang-format off */
static const struct mcp_tool tools[] = {
    { .name = "run_command", .title = "Run a command", .handle = mcp_run_command,
      .destructive = true, .open_world = true,
      .description =
          "Runs a shell script in the Linux sandbox, and returns its output and exit code. Files "
          "and background processes last between calls; the working directory and variables do "
          "not. There is no terminal. Of long output, the first and last 8 KiB are returned, and "
          "read_output gives the rest. The network is closed, but for hosts that were allowed.",
      .parameters = {
          NEEDS("command", STRING, "A script for bash, or sh where there is no bash. Under 128 KiB."),
          TAKES("cwd", STRING, "The folder to start in; /workspace by default."),
          TAKES("env", VARIABLES, "Further environment variables."),
          TAKES("stdin", STRING, "Text for standard input, which is otherwise empty."),
          TAKES("timeout", SECONDS, "Seconds after which it is killed. The default is the most that "
                                    "the sandbox allows, usually 600; in the background, none."),
          TAKES("background", FLAG, "Return at once with the command's id, and leave it running. "
                                    "For servers and long jobs."),
      } },
    { .name = "read_output", .title = "Read a command's output", .handle = mcp_read_output, READS,
      .description =
          "Returns the status of a background or finished command, and up to 32 KiB each of its "
          "stdout and stderr, with the offsets at which to read on.",
      .parameters = {
          NEEDS("id", STRING, AN_ID),
          TAKES("stdout_offset", COUNT, "The byte of stdout to start at; 0 by default."),
          TAKES("stderr_offset", COUNT, "The byte of stderr to start at; 0 by default."),
          TAKES("wait", SECONDS, "First wait up to this many seconds for it to end; 0 by default.",
                .maximum = MCP_MAX_WAIT_SECONDS),
      } },
    { .name = "kill_command", .title = "Kill a command", .handle = mcp_kill_command,
      .destructive = true,
      .description = "Kills a background command with all that it started, or sends it a signal.",
      .parameters = {
          NEEDS("id", STRING, AN_ID),
          TAKES("signal", STRING, "A name such as TERM or INT; KILL by default."),
      } },
    { .name = "read_file", .title = "Read a file", .handle = mcp_read_file, READS,
      .description =
          "Reads a file in the sandbox, 32 KiB at a time. UTF-8 is returned as text, a PNG, JPEG, "
          "GIF or WebP of up to 3 MiB as an image, and anything else as base64.",
      .parameters = {
          NEEDS("path", STRING, A_PATH),
          TAKES("offset", COUNT, "The byte to start at; 0 by default."),
          TAKES("limit", COUNT, "The most bytes to return, at least 4; 32768 by default.",
                .maximum = MCP_MAX_READ_BYTES),
          TAKES("encoding", ENCODING, "Forces one. As text, invalid bytes become U+FFFD."),
      } },
    { .name = "write_file", .title = "Write a file", .handle = mcp_write_file,
      .destructive = true, .idempotent = true,
      .description = "Creates or replaces a whole file in the sandbox, and makes missing folders.",
      .parameters = {
          NEEDS("path", STRING, A_PATH),
          NEEDS("content", STRING, "All of the file."),
          TAKES("encoding", ENCODING, "That of content; text by default."),
          TAKES("mode", STRING, "In octal, such as \"755\". By default the old file's, or 644."),
      } },
    { .name = "list_files", .title = "List a folder", .handle = mcp_list_files, READS,
      .description =
          "Lists one folder in the sandbox, by name. Each line has an entry's type (file, dir, "
          "symlink or other), mode, size in bytes, time of modification and name.",
      .parameters = { TAKES("path", STRING, "/workspace by default. " A_PATH), LIST_OFFSET } },
    { .name = "checkpoint", .title = "Save a checkpoint", .handle = mcp_checkpoint,
      .description =
          "Saves the files in /workspace, /home/user and /tmp, so that rollback can return to "
          "them. It is cheap: use it before a risky change. Returns the checkpoint's id and name.",
      .parameters = {
          TAKES("name", STRING, "One that is not yet used, of up to 128 bytes, and not starting "
                                "with \"c-\". By default one is made up."),
      } },
    { .name = "list_checkpoints", .title = "List checkpoints", .handle = mcp_list_checkpoints, READS,
      .description =
          "Lists checkpoints, oldest first. Automatic ones follow the calls that changed files, "
          "and only the last few of those are kept.",
      .parameters = { LIST_OFFSET } },
    { .name = "rollback", .title = "Roll back to a checkpoint", .handle = mcp_rollback,
      .destructive = true,
      .description =
          "Puts all files back as they were at a checkpoint, and ends every process. Later "
          "checkpoints stay, so it can be undone.",
      .parameters = { NEEDS("checkpoint", STRING, "Its name or id.") } },
};
/* clang-format on */

static json_t *input_schema(const struct mcp_tool *tool) {
    json_t *properties = json_object(), *required = json_array();
    for (const struct parameter *each = tool->parameters; each->name; each++) {
        json_t *schema = json_loads(schemas[each->kind], 0, NULL);
        if (each->maximum)
            json_object_set_new(schema, "maximum", json_integer((json_int_t)each->maximum));
        json_object_set_new(schema, "description", json_string(each->description));
        json_object_set_new(properties, each->name, schema);
        if (each->required)
            json_array_append_new(required, json_string(each->name));
    }
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

static json_t *describe(const struct mcp_tool *tool) {
    /* clang-format off */
    return json_pack("{ss ss ss so s{sb sb sb sb}}",
        "name", tool->name, "title", tool->title, "description", tool->description,
        "inputSchema", input_schema(tool),
        "annotations", "readOnlyHint", tool->read_only, "destructiveHint", tool->destructive,
                       "idempotentHint", tool->idempotent, "openWorldHint", tool->open_world);
    /* clang-format on */
}

json_t *mcp_tools_describe(void) {
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        json_array_append_new(list, describe(&tools[i]));
    return list;
}

const struct mcp_tool *mcp_tool_find(const char *name, struct wb_error *err) {
    const char *names[COUNT_OF(tools) + 1] = { 0 };
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        names[i] = tools[i].name;
    return field_check_name("tool", name, names, err) < 0 ? NULL : &tools[text_index(name, names)];
}

static int check_arguments(const struct mcp_tool *tool, json_t *arguments, struct wb_error *err) {
    const char *names[MAX_PARAMETERS + 1] = { 0 };
    for (size_t i = 0; tool->parameters[i].name; i++)
        names[i] = tool->parameters[i].name;
    if (fields_check(arguments, names, err) < 0)
        return -1;
    for (const struct parameter *each = tool->parameters; each->name; each++)
        if (each->required && !field(arguments, each->name))
            return wb_fail(err, WB_INVALID, "%s: it is required", each->name);
    return 0;
}

void mcp_tool_run(const struct mcp_tool *tool, struct mcp_call *call) {
    struct wb_error err;
    if (check_arguments(tool, call->arguments, &err) == 0 && tool->handle(call, &err) == 0)
        return;
    call->failed = true;
    mcp_note(call, "error: %s", err.message);
    /* A new session would get around a cap on cost or lifetime, and an operator's delete. */
    if (err.code == WB_ENDED)
        mcp_note(call, "this sandbox is gone for good; ask the user to restart the MCP server");
}
