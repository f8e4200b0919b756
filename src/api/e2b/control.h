/* control.h: the handlers of the control plane, and what they share. routes.c mounts them. One
 * whose path names a sandbox starts with its `record`. */
#pragma once

#include "api/fields.h"
#include "api/keys.h"

#define ENVD_VERSION "0.6.13"
#define USUAL_TIMEOUT_MS (5 * MINUTE_MS)
#define FIRST_USUAL_TIMEOUT_MS (15 * SECOND_MS) /* on routes without /v2 */

/* What the keys of a sandbox are for. */
#define FOR_ENVD "envd"
#define FOR_TRAFFIC "traffic"

/* The names of a record's notes. A flag is there, or it is not. */
#define NOTE_PUBLIC "e2b_public"
#define NOTE_AUTO_RESUME "e2b_auto_resume"
#define NOTE_PAUSE_HIBERNATES "e2b_pause_hibernates"
#define NOTE_HOST_MASK "e2b_host_mask"

call_step e2b_create, e2b_fork;
call_step e2b_get, e2b_set_timeout, e2b_pause, e2b_connect, e2b_update_network;
call_step e2b_list_sandboxes, e2b_list_snapshots;
call_step e2b_snapshot, e2b_delete_snapshot;
call_step e2b_metrics, e2b_logs, e2b_list_templates, e2b_find_template;

/* errors.c */
json_t *e2b_error_json(int status, const char *message);
void e2b_tell_rest_failure(struct call *call, const struct wb_error *error);

/* view.c */
/* Sets `session_id` from a sandbox's id, or a session's. */
void e2b_take_sandbox_id(struct call *call, const char *id);
/* NULL if it has none. */
const char *e2b_note_of(const struct session_record *record, const char *name);
/* The template that E2B's name stands for. */
const char *e2b_template_named(const struct call *call, const char *name);
uint64_t e2b_deadline_of(const struct session_record *record);
/* The three shapes of a sandbox. */
json_t *e2b_sandbox_json(const struct call *call, const struct session_record *record);
json_t *e2b_listed_json(const struct call *call, const struct session_record *record);
json_t *e2b_detail_json(const struct call *call, const struct session_record *record);
/* {cpuCount, memoryMB, diskSizeMB, envdVersion} */
json_t *e2b_resources_json(const struct wb_limits *limits);
/* One round of percent-decoding, to be freed. */
char *e2b_percent_decode(const char *text);

/* lifecycle.c */
/* `timeout`, in milliseconds. */
int e2b_read_timeout(const json_t *body, uint64_t *timeout_ms, struct wb_error *err);

/* network.c */
/* Reads the egress that `network` and the flag in `body` ask for, and the secrets in its rules. */
int e2b_read_network(const struct config *config, const char *template, const json_t *body,
                     const json_t *network, struct claim_request *request, struct wb_error *err);
/* Adds `network` and `allowInternetAccess`, as they are in force. */
void e2b_describe_network(json_t *detail, const struct config *config,
                          const struct session_record *record);

/* snapshots.c */
#define LABEL_SNAPSHOT_NAME "snapshot_name"
#define LABEL_SNAPSHOT_OF "snapshot_of"
/* "snapshot_name=NAME:TAG", to be freed. */
char *e2b_snapshot_name_label(const char *name);
bool e2b_snapshot_is_kept(const struct session_record *record);
/* A name is the tenant's own, so whoever is of another sees the id. */
json_t *e2b_snapshot_json(const struct call *call, const struct session_record *record);
/* By id or name. `next` gets it as the call's `record`, or NULL. */
void e2b_snapshot_find(struct call *call, const char *tenant, const char *wanted, call_step *next);

static inline const char *tenant_of(const struct call *call) {
    return *call->caller.tenant ? call->caller.tenant : DEFAULT_TENANT;
}
