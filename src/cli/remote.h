/* remote.h: finds the daemon, and calls its API. */
#pragma once

#include <jansson.h>

#include "http/client.h"

/* For calls that the daemon answers without waiting for a sandbox to start or a command to end. */
#define REMOTE_PROMPT_MS 30000L
#define REMOTE_PATIENT 0L

/* From WARMBOX_URL and WARMBOX_TOKEN, or the default state folder. Both start NULL, and are the
 * caller's to free either way. */
int remote_locate(char **url, char **token, struct wb_error *err);
/* A client of that daemon. It connects at the first call. */
struct http_client *remote_find(struct wb_error *err);

/* A status other than 2xx fails, with the daemon's message. Frees `call->reply` if it fails. */
int remote_send(struct http_client *client, struct http_call *call, struct wb_error *err);
/* Returns the reply, which is JSON's null if it is empty. `body` may be NULL. */
json_t *remote_call(struct http_client *client, const char *method, const char *path,
                    const json_t *body, long timeout_ms, struct wb_error *err);
/* A prompt call whose reply does not matter. */
int remote_tell(struct http_client *client, const char *method, const char *path,
                const json_t *body, struct wb_error *err);
/* The array `field` of every page, joined. */
json_t *remote_list(struct http_client *client, const char *path, const char *field,
                    struct wb_error *err);
/* Finds the daemon for one call. Only a GET has to be prompt. */
json_t *remote_once(const char *method, const char *path, const json_t *body, struct wb_error *err);
/* The same, to `route` under a session. */
json_t *remote_ask(const char *method, const char *session, const char *route, const json_t *body,
                   struct wb_error *err);

/* "COLLECTION/ID" and `rest`. The caller frees it. */
char *remote_path(const char *collection, const char *id, const char *rest);
char *remote_session_path(const char *id, const char *rest);
/* Appends a query parameter, unless `value` is NULL. */
void remote_add_query(struct buffer *path, const char *name, const char *value);
/* 0 if there is none. */
double remote_number(const json_t *reply, const char *field);
/* A text field of a reply; "" if there is none. */
const char *remote_text(const json_t *reply, const char *field);
