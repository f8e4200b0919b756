/* Idempotency keys of requests other than a create. */
#include <utlist.h>

#include "base/memory.h"
#include "engine/private.h"

/* A key that stands for nothing would make a retry look done, so giving one back must not fail. */
struct returned_key {
    struct engine *engine;
    struct request_key key;
    char *subject;
    struct returned_key *next;
};

void engine_take_key(struct engine *engine, const struct request_key *key, const char *subject,
                     store_done *done, void *data) {
    store_key(engine->redis, KEY_REMEMBER, key, subject, done, data);
}

static void returned_key_free(struct returned_key *returned) {
    free(returned->subject);
    free(returned);
}

static void on_returned(void *data, const struct store_result *result) {
    struct returned_key *returned = data;
    if (result->error.code && !returned->engine->stopping)
        LL_PREPEND(returned->engine->returned_keys, returned);
    else
        returned_key_free(returned);
}

void keys_flush(struct engine *engine) {
    for (struct returned_key *returned; (returned = engine->returned_keys);) {
        engine->returned_keys = returned->next;
        store_key(engine->redis, KEY_FORGET, &returned->key, returned->subject, on_returned,
                  returned);
    }
}

void engine_return_key(struct engine *engine, const struct request_key *key, const char *subject) {
    struct returned_key *returned = NEW(struct returned_key);
    *returned = (struct returned_key){ .engine = engine, .key = *key, .subject = xstrdup(subject) };
    store_key(engine->redis, KEY_FORGET, key, subject, on_returned, returned);
}
