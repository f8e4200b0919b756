/* Tools often hide why the proxy refused them, so each command's result tells it too. */
#include "base/text.h"
#include "engine/private.h"
#include "loop/json.h"

#define MAX_MESSAGES 8
#define MAX_RUNNING 512 /* more than an agent runs: one that it refused never ends */
#define MAX_ENDED 64

static void put(json_t **commands, size_t most, uint64_t id, json_t *messages) {
    if (!*commands)
        *commands = json_object();
    if (json_object_size(*commands) >= most)
        json_object_del(*commands, json_object_iter_key(json_object_iter(*commands)));
    json_object_set(*commands, command_id_format(id).text, messages);
}

void denials_begin(struct denials *denials, uint64_t id) {
    json_auto_t *none = json_array();
    put(&denials->running, MAX_RUNNING, id, none);
}

void denials_end(struct denials *denials, uint64_t id) {
    json_t *messages = json_object_get(denials->running, command_id_format(id).text);
    if (json_array_size(messages) > 0)
        put(&denials->ended, MAX_ENDED, id, messages);
    json_object_del(denials->running, command_id_format(id).text);
}

static void add_once(json_t *messages, json_t *message) {
    size_t i;
    const json_t *known;
    json_array_foreach(messages, i, known)
        if (json_equal(known, message))
            return;
    if (json_array_size(messages) == MAX_MESSAGES)
        json_array_remove(messages, 0);
    json_array_append(messages, message);
}

void denials_add(const struct denials *denials, const char *reason) {
    json_auto_t *message = json_text(reason);
    const char *id;
    json_t *messages;
    json_object_foreach(denials->running, id, messages)
        add_once(messages, message);
}

void denials_done(struct denials *denials) {
    json_decref(denials->running);
    json_decref(denials->ended);
}

json_t *hold_denials(const struct hold *hold, uint64_t id) {
    const struct sandbox *sandbox = hold->session->sandbox;
    struct denials denials = sandbox ? sandbox->denials : (struct denials){ 0 };
    const json_t *messages = json_object_get(denials.running, command_id_format(id).text);
    if (!messages)
        messages = json_object_get(denials.ended, command_id_format(id).text);
    return messages ? json_deep_copy(messages) : json_array();
}
