/* What the gates would say to a command, in their own words. Nothing is done or recorded. */
#include "base/memory.h"
#include "config/secret.h"
#include "engine/private.h"
#include "loop/json.h"

#define MAX_SUBJECT_BYTES 1024

struct hearing {
    struct engine *engine;
    const struct session_record *record;
    const struct template_config *template; /* NULL if a reload has removed it */
};

static struct gate_terms terms(void *data) {
    const struct hearing *hearing = data;
    const struct gate_request *request = &hearing->record->requested_gates;
    return (struct gate_terms){
        .template = hearing->record->template,
        .template_list = hearing->template ? &hearing->template->egress : NULL,
        .session_list = request->has_egress ? &request->egress : NULL,
    };
}

static char *secret(void *data, const struct credential_config *credential) {
    const struct hearing *hearing = data;
    return secrets_find(hearing->engine, hearing->record, credential);
}

/* Returns the check, which `checks` holds. */
static json_t *add_check(const struct hearing *hearing, json_t *checks, const char *subject,
                         const struct wb_error *outcome) {
    const struct engine *engine = hearing->engine;
    json_t *check =
        json_pack("{so sb so}", "subject",
                  secrets_redact(engine, hearing->record, subject, MAX_SUBJECT_BYTES), "allowed",
                  !outcome->code, "reason",
                  secrets_redact(engine, hearing->record, outcome->code ? outcome->message : NULL,
                                 sizeof outcome->message));
    json_array_append_new(checks, check);
    return check;
}

/* Takes `checks`. The first denial speaks for all. */
static json_t *sum_up(json_t *checks) {
    size_t i;
    json_t *check, *reason = NULL;
    json_array_foreach(checks, i, check)
        if (!reason && json_is_false(json_object_get(check, "allowed")))
            reason = json_object_get(check, "reason");
    return json_pack("{sb sO? so}", "allowed", !reason, "reason", reason, "checks", checks);
}

static int check_credential(struct hearing *hearing, const char *name, struct wb_error *err) {
    static const struct gate_request inherited;
    const struct session_record *record = hearing->record;
    const struct strings *offered = hearing->template ? &hearing->template->credentials : NULL;
    if (!offered || !gate_request_holds(&inherited, offered, name))
        return wb_fail(err, WB_FORBIDDEN,
                       "the credential %.100s is not allowed: add it to templates.%s.credentials",
                       name, record->template);
    if (!gate_request_holds(&record->requested_gates, offered, name))
        return wb_fail(err, WB_FORBIDDEN, "the session was created without the credential %s",
                       name);
    AUTO_SECRET char *found = secret(hearing, config_credential(hearing->engine->config, name));
    if (!found)
        return wb_fail(err, WB_FORBIDDEN,
                       "the credential %s has no secret: give one in the session's secrets", name);
    return 0;
}

static json_t *judge_credentials(struct hearing *hearing, const struct intent *intent) {
    const struct engine *engine = hearing->engine;
    json_t *checks = json_array();
    struct wb_error outcome = { 0 };
    if (intent->command && secrets_check_text(engine, hearing->record, intent->command, &outcome))
        wb_explain(&outcome, "command");
    if (intent->command)
        add_check(hearing, checks, "command", &outcome);
    outcome.code = WB_OK;
    (void)secrets_check_env(engine, hearing->record, (const char *const *)intent->env.items,
                            &outcome);
    if (intent->env.count > 0)
        add_check(hearing, checks, "env", &outcome);
    for (char **name = intent->credentials.items; name && *name; name++) {
        outcome.code = WB_OK;
        (void)check_credential(hearing, *name, &outcome);
        add_check(hearing, checks, *name, &outcome);
    }
    return sum_up(checks);
}

static json_t *judge_egress(struct hearing *hearing, const struct intent *intent) {
    static const struct gate_keeper keeper = { .terms = terms, .secret = secret };
    struct gate *gate = gate_new(hearing->engine->egress, &keeper, hearing);
    json_t *checks = json_array();
    for (char **pair = intent->targets.items; pair && *pair; pair += 2) {
        const char *method = *pair[0] ? pair[0] : NULL;
        AUTO_FREE char *subject = xasprintf("%s%s%s", pair[0], method ? " " : "", pair[1]);
        AUTO_STRINGS struct strings names = { 0 };
        struct wb_error outcome = { 0 };
        (void)gate_foresee(gate, method, pair[1], &names, &outcome);
        json_object_set_new(add_check(hearing, checks, subject, &outcome), "credentials",
                            json_of_strings(&names));
    }
    gate_free(gate);
    return sum_up(checks);
}

json_t *engine_judge(struct engine *engine, const struct session_record *record,
                     const struct intent *intent) {
    struct hearing hearing = { engine, record, config_template(engine->config, record->template) };
    json_t *credential = judge_credentials(&hearing, intent);
    json_t *egress = judge_egress(&hearing, intent);
    return json_pack("{sb so so}", "allowed",
                     json_is_true(json_object_get(credential, "allowed")) &&
                         json_is_true(json_object_get(egress, "allowed")),
                     "credential", credential, "egress", egress);
}
