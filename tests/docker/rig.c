#include "docker/desk.h"

DESK(rig, an_engine_leaves_nothing_once_its_caller_is_gone_even_with_a_paused_container) {
    struct docker *engine = own_engine();
    docker_start(engine);
    desk_connect(engine->host);
    const char *id = container_of(user_loads(busybox_image()), "sleep 600", "");
    engine_ask("POST", format("/containers/%s/start", id), NULL);
    engine_ask("POST", format("/containers/%s/pause", id), NULL);
    const char *cgroups = format("find /sys/fs/cgroup -name '%s' -prune 2>/dev/null || true",
                                 strrchr(engine->folder, '/') + 1);
    cr_assert_str_not_empty(on_host(cgroups));

    fd_release(&engine->rig_fd); /* all that the rig learns of a caller's death */
    WAIT_UNTIL(!process_alive(engine->rig));
    cr_assert_not(process_alive(engine->pid));
    cr_assert_str_empty(on_host(cgroups));
    cr_assert_neq(access(engine->folder, F_OK), 0);
}
