/* gate_fields.h: reads the fields that say what a session may reach, as fields.h does. */
#pragma once

#include "api/fields.h"

int field_egress(const json_t *object, struct allowlist *list, struct wb_error *err);
int field_credentials(const json_t *object, struct strings *names, struct wb_error *err);
/* Gives "name=value", for secrets_forget. No error quotes a value. */
int field_secrets(const json_t *object, struct strings *secrets, struct wb_error *err);
