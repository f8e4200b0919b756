/* The commands for watching a daemon: top, and page. */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/remote.h"
#include "cli/signals.h"

#define MAX_BUDGETS "8"
#define MAX_SESSIONS "100"
#define SPARKS 48
#define MIN_INTERVAL_MS 100
/* Another screen, with no cursor, on which long lines are cut. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define CLEAR_SCREEN "\033[H\033[J"

/* Each is NULL if the daemon would not say, as when Redis is down. */
struct screen {
    json_t *status, *pools, *budgets, *running, *suspended;
    struct wb_error trouble;
};

static json_t *ask(struct http_client *client, const char *path, struct wb_error *trouble) {
    struct wb_error err;
    json_t *reply = remote_call(client, "GET", path, NULL, REMOTE_PROMPT_MS, &err);
    if (!reply && err.code != WB_FORBIDDEN) /* a tenant's token sees less */
        *trouble = err;
    return reply;
}

static struct screen fetch(struct http_client *client) {
    struct screen screen = { 0 };
    screen.pools = ask(client, "/v1/pools", &screen.trouble);
    if (!screen.pools)
        return screen;
    screen.status = ask(client, "/v1/status?after=4m", &screen.trouble);
    screen.budgets = ask(client, "/v1/budgets?limit=" MAX_BUDGETS, &screen.trouble);
    screen.running = ask(client, "/v1/sessions?state=running&limit=" MAX_SESSIONS, &screen.trouble);
    screen.suspended =
        ask(client, "/v1/sessions?state=suspended&limit=" MAX_SESSIONS, &screen.trouble);
    return screen;
}

static void screen_done(struct screen *screen) {
    json_decref(screen->status);
    json_decref(screen->pools);
    json_decref(screen->budgets);
    json_decref(screen->running);
    json_decref(screen->suspended);
}

static double sum_of(json_t *object, const char *const *fields) {
    double sum = 0;
    for (; *fields; fields++)
        sum += remote_number(object, *fields);
    return sum;
}

static void print_sparks(const json_t *history, const char *group, const char *const *fields) {
    static const char *const heights[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    double values[SPARKS] = { 0 }, highest = 0;
    size_t count = json_array_size(history);
    for (size_t age = 1; age <= MIN(count, SPARKS); age++) {
        values[SPARKS - age] =
            sum_of(json_object_get(json_array_get(history, count - age), group), fields);
        highest = MAX(highest, values[SPARKS - age]);
    }
    fputs("          ", stdout);
    for (size_t i = 0; i < SPARKS; i++)
        fputs(heights[values[i] > 0 ? 1 + (int)(6.0 * values[i] / highest) : 0], stdout);
    putchar('\n');
}

static void print_claims(json_t *claims) {
    double warm = remote_number(claims, "warm"), served = warm + remote_number(claims, "cold");
    printf("Claims    %.0f in 5 minutes, %.0f failed", served, remote_number(claims, "failed"));
    if (served > 0)
        printf("; %.1f%% warm, p50 %.3g ms, p99 %.0f ms", 100 * warm / served,
               remote_number(claims, "p50_ms"), remote_number(claims, "p99_ms"));
    putchar('\n');
}

static void print_spend(json_t *rates, const char *const *kinds) {
    json_auto_t *total = print_dollars(sum_of(rates, kinds));
    printf("Spend     %s an hour", json_string_value(total));
    for (const char *const *kind = kinds; *kind; kind++) {
        json_auto_t *part = print_dollars(remote_number(rates, *kind));
        printf("%s %s %s", kind == kinds ? ":" : ",", *kind, json_string_value(part));
    }
    putchar('\n');
}

static void print_status(const json_t *status) {
    const char *const *kinds = PRINT_FIELDS("running", "suspended", "warm");
    const json_t *now = json_object_get(status, "now"),
                 *history = json_object_get(status, "history");
    json_auto_t *title =
        json_sprintf("warmbox %s on node %s, at %.19sZ%s", remote_text(status, "version"),
                     remote_text(status, "node"), remote_text(now, "at"),
                     json_is_true(json_object_get(status, "redis_up")) ? "" : "; REDIS IS DOWN");
    print_line(title);
    fputs("\nSessions  ", stdout);
    print_line(json_object_get(now, "sessions"));
    print_sparks(history, "sessions", PRINT_FIELDS("running"));
    print_claims(json_object_get(now, "claims"));
    print_sparks(history, "claims", PRINT_FIELDS("warm", "cold", "failed"));
    print_spend(json_object_get(now, "usd_per_hour"), kinds);
    print_sparks(history, "usd_per_hour", kinds);
    putchar('\n');
}

static int dearest_first(const void *left, const void *right) {
    double a = remote_number(*(json_t *const *)left, "cost_usd");
    double b = remote_number(*(json_t *const *)right, "cost_usd");
    return (a < b) - (a > b);
}

static void print_sessions(const struct screen *screen, size_t most) {
    json_auto_t *all = json_array(), *rows = json_array();
    json_array_extend(all, json_object_get(screen->running, "sessions"));
    json_array_extend(all, json_object_get(screen->suspended, "sessions"));
    size_t count = json_array_size(all);
    AUTO_FREE json_t **sorted = xcalloc(count + 1, sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_array_get(all, i);
    qsort(sorted, count, sizeof(json_t *), dearest_first);
    for (size_t i = 0; i < MIN(count, most); i++) {
        json_object_set_new(sorted[i], "cost", print_dollars(remote_number(sorted[i], "cost_usd")));
        json_array_append(rows, sorted[i]);
    }
    print_table(rows,
                PRINT_FIELDS("id", "state", "cost", "tenant", "template", "provider", "labels"));
}

static void draw(const struct screen *screen, size_t height) {
    const json_t *pools = json_object_get(screen->pools, "pools");
    const json_t *budgets = json_object_get(screen->budgets, "budgets");
    size_t used = 17 + json_array_size(pools) + json_array_size(budgets);
    if (screen->trouble.code) {
        json_auto_t *trouble = json_sprintf("! %s", screen->trouble.message);
        print_line(trouble);
    }
    if (screen->status)
        print_status(screen->status);
    if (pools)
        cli_print_pools(pools);
    if (json_array_size(budgets) > 0) {
        putchar('\n');
        cli_print_budgets(budgets);
    }
    if (screen->running && height > used) {
        putchar('\n');
        print_sessions(screen, height - used);
    }
}

/* It rides out a daemon's restart, but only once it has seen the daemon. */
static int watch(struct http_client *client, int interval_ms, struct wb_error *err) {
    AUTO_FD int signals = signals_hold(err);
    if (signals < 0)
        return -1;
    http_client_cancel_on(client, signals);
    fputs(ENTER_SCREEN, stdout);
    do {
        __attribute__((cleanup(screen_done))) struct screen screen = fetch(client);
        struct winsize size = { .ws_row = 24 };
        (void)ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        fputs(CLEAR_SCREEN, stdout);
        draw(&screen, size.ws_row ?: 24);
    } while (fflush(stdout) == 0 &&
             poll(&(struct pollfd){ .fd = signals, .events = POLLIN }, 1, interval_ms) == 0);
    fputs(LEAVE_SCREEN, stdout);
    return 0;
}

int cli_top(const struct invocation *call, struct wb_error *err) {
    AUTO_CLIENT struct http_client *client = remote_find(err);
    if (!client)
        return -1;
    __attribute__((cleanup(screen_done))) struct screen first = fetch(client);
    if (!first.pools) {
        *err = first.trouble;
        return -1;
    }
    if (call->options[OPTION_ONCE] || !isatty(STDOUT_FILENO)) {
        draw(&first, SIZE_MAX);
        return 0;
    }
    double seconds =
        call->options[OPTION_INTERVAL] ? json_number_value(call->options[OPTION_INTERVAL]) : 2;
    (void)setvbuf(stdout, NULL, _IOFBF, 0); /* so that a screen does not flicker */
    return watch(client, (int)MIN(MAX(seconds * 1000, MIN_INTERVAL_MS), INT_MAX), err);
}

/* A browser does not send what follows the #, and the page takes it out of the address at once. */
int cli_page(const struct invocation *call, struct wb_error *err) {
    (void)call;
    AUTO_FREE char *url = NULL, *token = NULL;
    if (remote_locate(&url, &token, err) < 0)
        return -1;
    AUTO_BUFFER struct buffer link = { 0 };
    buffer_printf(&link, "%s%s#token=", url, url[strlen(url) - 1] == '/' ? "" : "/");
    http_client_escape(&link, token);
    puts(link.data);
    return 0;
}
