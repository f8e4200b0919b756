#include "cli/secret_option.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/secret.h"

static char *from_variable(const char *variable, struct wb_error *err) {
    const char *value = getenv(variable);
    if (value)
        return secret_parse(value, strlen(value), err);
    wb_fail(err, WB_INVALID, "the variable %.100s is not set, or not exported", variable);
    return NULL;
}

/* A pipe is welcome here, as in file:<(pass show git). */
static char *from_file(const char *path, struct wb_error *err) {
    AUTO_SECRET_BUFFER struct buffer text = { 0 };
    if (file_read(AT_FDCWD, path, SECRET_MAX_FILE_BYTES, &text) == 0)
        return secret_parse(buffer_text(&text), text.size, err);
    wb_fail_errno(err, "cannot read %s", path);
    return NULL;
}

static char *from_source(const char *name, const char *source, struct wb_error *err) {
    if (!*source) {
        AUTO_FREE char *variable = xasprintf("WARMBOX_SECRET_%s", name);
        for (char *at = variable; *at; at++)
            *at = (char)(isalnum((unsigned char)*at) ? toupper((unsigned char)*at) : '_');
        return from_variable(variable, err);
    }
    if (text_starts(source, "=env:"))
        return from_variable(source + strlen("=env:"), err);
    if (text_starts(source, "=file:"))
        return from_file(source + strlen("=file:"), err);
    wb_fail(err, WB_INVALID,
            "other users can read a command line, so give NAME=env:VARIABLE or NAME=file:PATH");
    return NULL;
}

int secret_option_read(json_t **secrets, const char *text, struct wb_error *err) {
    AUTO_FREE char *name = xstrndup(text, strcspn(text, "="));
    if (json_object_get(*secrets, name))
        return wb_fail(err, WB_INVALID, "\"%.60s\" is given twice", name);
    AUTO_SECRET char *secret = from_source(name, text + strlen(name), err);
    if (!secret)
        return -1;
    if (!*secrets)
        *secrets = json_object();
    if (json_object_set_new(*secrets, name, json_string(secret)) < 0)
        return wb_fail(err, WB_INVALID, "not UTF-8 text");
    return 0;
}
