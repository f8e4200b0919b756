/* stage.h: one session's life in fake time. */
#pragma once

#include <criterion/criterion.h>

#include "base/clock.h"
#include "base/units.h"
#include "core/life.h"

#define SUSPEND_MS (8 * SECOND_MS) /* so it is sampled every 2 s */
#define HIBERNATE_MS MINUTE_MS
#define LIFETIME_MS HOUR_MS

struct stage {
    struct life life;
    struct session_record record;
    struct surroundings around;
    enum call_kind kind; /* of the calls that wait */
    unsigned arrived;
    enum save_kind save; /* the latest to begin */
    uint64_t wait_ms, cpu_us;
    char trace[256];
};

extern struct stage stage;

/* Makes every move, and tells them: "freeze; save changes". An event is told as the new state. */
const char *moves(void);
#define MOVES(expected) cr_assert_str_eq(moves(), expected)

/* These report what happens, and make no move. */
void pass(uint64_t ms);
void arrive(enum call_kind kind);
void happen(enum session_event event);
void request(enum request what);
void saved(bool succeeded);
void sampled(uint64_t used_ms, bool has_processes);
void leave(enum call_kind kind);

/* These make the moves that get it there. */
void begin_running(enum wb_save_when when);
void begin_hibernated(void);
void enter(enum call_kind kind);
