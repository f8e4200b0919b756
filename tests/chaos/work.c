/* What a user does with files. Every write replaces its file in one step, so none is ever partial.
 */
#include "chaos/user.h"

static void begin_command(struct user *user, const char *script, bool restart,
                          user_step *on_reply) {
    json_t *body =
        json_pack("{ss sb sb}", "command", script, "background", restart, "restart", restart);
    AUTO_FREE char *text = json_dumps(body, 0);
    json_decref(body);
    user_call(user, "/exec", (struct request){ .method = "POST", .body = text }, on_reply);
}

static bool reply_says_saved(const struct user *user) {
    return json_is_true(json_object_get(user->call->json, "saved"));
}

/* A command either succeeds or is lost with its sandbox. */
static bool command_succeeded(struct user *user) {
    if (!user_got(user, 200) || text_equal(user_reply_text(user, "status"), "lost"))
        return false;
    const json_t *code = json_object_get(user->call->json, "exit_code");
    if (!json_is_integer(code) || json_integer_value(code) != 0)
        cr_assert_fail("%s: a command failed: %s", user->session, buffer_text(&user->call->body));
    user_saw_generation(user);
    user->hits_at_calm = user->hits_at_call;
    return true;
}

static void note_write(struct user *user, bool done, bool saved) {
    enum fate fate = !done ? UNKNOWN : saved ? SAVED : UNSAVED;
    unsigned *counts[] = {
        [SAVED] = &tally.saved, [UNSAVED] = &tally.unsaved, [UNKNOWN] = &tally.unknown
    };
    ++*counts[fate];
    model_wrote(&user->model, user->file, user->digest, fate);
}

static void on_command(struct user *user) {
    bool done = command_succeeded(user);
    note_write(user, done, reply_says_saved(user));
    if (done && reply_says_saved(user))
        model_ran(&user->model, user->command);
}

void write_by_command(struct user *user) {
    unsigned first = ++user->command;
    unsigned last = first + dice_below(&user->dice, dice_below(&user->dice, 10) ? 100 : 100000);
    AUTO_BUFFER struct buffer contents = { 0 };
    for (unsigned line = first; line <= last; line++)
        buffer_printf(&contents, "%u\n", line);
    user->file = dice_below(&user->dice, MODEL_FILES);
    user->digest = digest_of(&contents);
    AUTO_FREE char *script = xasprintf("f=%s n=%u; mkdir -p ${f%%/*} && seq $n %u >$f.$n &&"
                                       "mv $f.$n $f && echo $n >>ledger",
                                       model_path(user->file), first, last);
    begin_command(user, script, false, on_command);
}

static void call_on_a_file(struct user *user, struct request request, user_step *on_reply) {
    user->file = dice_below(&user->dice, MODEL_FILES);
    AUTO_FREE char *rest = xasprintf("/files?path=%s", model_path(user->file));
    user_call(user, rest, request, on_reply);
}

static void on_upload(struct user *user) {
    note_write(user, user_got(user, 200), reply_says_saved(user));
}

/* Half of all contents start as one of a few that every user has, so that one session's chunks are
 * collected while another saves them. */
void write_by_upload(struct user *user) {
    unsigned kinds = dice_below(&user->dice, 2) ? 4 : UINT32_MAX;
    struct dice source = dice_of(dice_below(&user->dice, kinds), 0);
    size_t size = 1 + dice_below(&user->dice, dice_below(&user->dice, 12) ? 20 * KIB : 2 * MIB);
    AUTO_BUFFER struct buffer contents = { 0 };
    char *bytes = buffer_reserve(&contents, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)dice_below(&source, 256);
    buffer_commit(&contents, size);
    user->digest = digest_of(&contents);
    call_on_a_file(user, (struct request){ .method = "PUT", .body = bytes, .body_size = size },
                   on_upload);
}

static bool found_no_file(const struct user *user) {
    return user->call->result == CURLE_OK && user->call->status == 404;
}

static void on_delete(struct user *user) {
    if (found_no_file(user)) {
        model_check(&user->model, user->file, user->digest, user->session);
        return;
    }
    bool done = user_got(user, 204);
    const char *saved = call_header(user->call, "Warmbox-Saved");
    note_write(user, done, saved && text_equal(saved, "true"));
}

void delete_file(struct user *user) {
    user->digest = (struct digest){ "" };
    call_on_a_file(user, (struct request){ .method = "DELETE" }, on_delete);
}

static void on_read(struct user *user) {
    bool absent = found_no_file(user);
    if (!absent && !user_got(user, 200))
        return;
    struct digest found = absent ? (struct digest){ "" } : digest_of(&user->call->body);
    model_check(&user->model, user->file, found, user->session);
    tally.reads++;
}

void read_file(struct user *user) {
    call_on_a_file(user, (struct request){ 0 }, on_read);
}

static void finish_if_writer_lives(struct user *user) {
    if (user->beats_to_pass < 0)
        user->beats_to_pass = user->model.beats;
    if (!user->has_writer || user->model.beats > user->beats_to_pass)
        user->phase = FINISHED;
}

static void on_audit(struct user *user) {
    if (!command_succeeded(user))
        return;
    bool saved = reply_says_saved(user);
    model_audit(&user->model, user_reply_text(user, "stdout"), user->generation, saved,
                user->session);
    tally.audits++;
    if (saved && user->phase == FINISHING)
        finish_if_writer_lives(user);
}

void audit(struct user *user) {
    begin_command(user, model_audit_script, false, on_audit);
}

static void on_writer(struct user *user) {
    user->has_writer =
        user_got(user, 200) && text_equal(user_reply_text(user, "status"), "running");
}

void start_writer(struct user *user) {
    begin_command(user, model_writer_script, true, on_writer);
}
