#include "cli.h"

const json_t *cli_json(const char *output) {
    json_t *value = json_loads(output, 0, NULL);
    cr_assert_not_null(value, "not JSON: %s", output);
    json_t *holder = json_of("[]");
    json_array_append_new(holder, value);
    return value;
}

pid_t begin_cli(const char *arguments, int in_fd) {
    const char *script =
        format("WARMBOX_URL=%s WARMBOX_TOKEN=%s exec '%s' %s >'%s' 2>&1", warmbox->api.url,
               warmbox->api.token, WARMBOX_PROGRAM, arguments, host_file("out", ""));
    return process_start(ARGV("sh", "-c", script), in_fd, -1, -1);
}

void await_printed(const char *part) {
    const char *script = format("cat '%s/out'", warmbox->folder), *printed;
    for (uint64_t deadline = wait_deadline(); !strstr(printed = on_host(script), part);)
        wait_step(deadline, __FILE__, __LINE__, format("\"%s\" among: %s", part, printed));
}
