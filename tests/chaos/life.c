/* What a user does with its session. */
#include "chaos/user.h"
#include "chaos/victims.h"

enum { DEATHS_OF_A_CRASH_LOOP = 6 };

static void post(struct user *user, const char *rest, user_step *on_reply) {
    user_call(user, rest, (struct request){ .method = "POST", .body = "{}" }, on_reply);
}

static void on_former_deleted(struct user *user);

static void delete_former(struct user *user) {
    user_call(user, "", (struct request){ .method = "DELETE", .path = user->former_session },
              on_former_deleted);
}

static void on_former_deleted(struct user *user) {
    user->next = user_got(user, 204) ? audit : delete_former;
}

static void move_to_new_session(struct user *user) {
    TEXT_COPY(user->former_session, user->session);
    (void)snprintf(user->session, sizeof user->session, "/v1/sessions/%s",
                   user_reply_text(user, "id"));
    user->generation = 0;
    user->has_writer = false;
    user->hits_at_calm = user->hits_at_call;
    user_saw_generation(user);
}

/* A create or fork whose reply is lost may leave a session, which is deleted at the end. */
static void on_create(struct user *user) {
    if (!user_got(user, 201)) {
        user->next = create_session;
        return;
    }
    tally.creates++;
    move_to_new_session(user);
    model_done(&user->model);
    model_init(&user->model);
    user->next = dice_below(&user->dice, 2) ? start_writer : NULL;
}

void create_session(struct user *user) {
    const char *body = user->sleeps ? "{\"idle\": {\"suspend\": 0.2, \"hibernate\": 0.6}}" : "{}";
    user_call(user, "", (struct request){ .method = "POST", .path = "/v1/sessions", .body = body },
              on_create);
}

static void fork_session(struct user *user);

static void on_fork(struct user *user) {
    if (!user_got(user, 201)) {
        user->next = fork_session;
        return;
    }
    tally.forks++;
    move_to_new_session(user);
    model_moved(&user->model);
    user->next = delete_former;
}

static void fork_session(struct user *user) {
    post(user, "/fork", on_fork);
}

static void delete_session(struct user *user);

static void on_deleted(struct user *user) {
    user->next = user_got(user, 204) ? create_session : delete_session;
}

static void delete_session(struct user *user) {
    user_call(user, "", (struct request){ .method = "DELETE" }, on_deleted);
}

void replace_session(struct user *user) {
    (dice_below(&user->dice, 2) ? fork_session : delete_session)(user);
}

/* A crash loop is the one end that kills may cause, and its files live on in a fork. */
static void on_look(struct user *user) {
    if (!user_got(user, 200))
        return;
    user_saw_generation(user);
    if (!text_equal(user_reply_text(user, "state"), "ended"))
        return;
    unsigned hits = user->hits - user->hits_at_calm;
    if (!text_equal(user_reply_text(user, "end_reason"), "crashed") ||
        hits < DEATHS_OF_A_CRASH_LOOP)
        cr_assert_fail("it ended, %u kills after a command: %s", hits, dump(user->call->json));
    tally.crash_loops++;
    if (user->phase == BESIEGED)
        user->phase = FINISHING;
    user->next = fork_session;
}

void look(struct user *user) {
    user_call(user, "", (struct request){ 0 }, on_look);
}

static void on_siege(struct user *user) {
    on_look(user);
    user->hits += kill_agent_of(user->call->json);
    if (text_equal(user_reply_text(user, "state"), "hibernated"))
        user->next = audit;
}

/* Kills each sandbox that the session gets, to provoke a crash loop. */
void besiege(struct user *user) {
    user_call(user, "", (struct request){ 0 }, on_siege);
}

/* A command whose reply was lost can keep the session too busy to sleep. */
static void on_sleep(struct user *user) {
    if (user->call->status == 409 || !user_got(user, 200))
        return;
    if (text_index(user_reply_text(user, "state"), ARGV("suspended", "hibernated")) < 0)
        cr_assert_fail("it was put to sleep, and is awake: %s", dump(user->call->json));
    user_saw_generation(user);
    tally.sleeps++;
    user->next = dice_below(&user->dice, 2) ? read_file : NULL;
}

void suspend(struct user *user) {
    post(user, "/suspend", on_sleep);
}

void hibernate(struct user *user) {
    post(user, "/hibernate", on_sleep);
}

static void on_rollback(struct user *user) {
    if (!user_got(user, 200))
        return;
    user_saw_generation(user);
    tally.rollbacks++;
    user->next = audit;
}

/* To the checkpoint that it stands on, which has all that was saved. */
void roll_back(struct user *user) {
    post(user, "/rollback", on_rollback);
}
