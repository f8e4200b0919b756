#include "image/challenge.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/memory.h"

#define BLANKS " \t"

void challenge_done(struct challenge *challenge) {
    free(challenge->realm);
    free(challenge->service);
    *challenge = (struct challenge){ 0 };
}

static char *take_until(const char **at, const char *ends) {
    size_t length = strcspn(*at, ends);
    *at += length;
    return xstrndup(*at - length, length);
}

static char *take_value(const char **at) {
    if (**at != '"')
        return take_until(at, BLANKS ",");
    AUTO_BUFFER struct buffer value = { 0 };
    for (++*at; **at && **at != '"'; ++*at) {
        *at += **at == '\\' && (*at)[1];
        buffer_append(&value, *at, 1);
    }
    *at += **at == '"';
    return xstrdup(buffer_text(&value));
}

static void set_parameter(struct challenge *challenge, const char *name, char *value) {
    char **field = strcasecmp(name, "realm") == 0     ? &challenge->realm
                   : strcasecmp(name, "service") == 0 ? &challenge->service
                                                      : NULL;
    if (field && !*field)
        *field = value;
    else
        free(value);
}

static enum challenge_scheme scheme_named(const char *name) {
    return strcasecmp(name, "Bearer") == 0  ? CHALLENGE_BEARER
           : strcasecmp(name, "Basic") == 0 ? CHALLENGE_BASIC
                                            : CHALLENGE_NONE;
}

/* Commas part both challenges and parameters. A word with no "=" begins a challenge. */
void challenge_read(struct challenge *best, const char *header) {
    bool is_best = false;
    for (const char *at = header; *(at += strspn(at, BLANKS ","));) {
        AUTO_FREE char *word = take_until(&at, BLANKS ",=");
        at += strspn(at, BLANKS);
        if (*at == '=') {
            at += 1 + strspn(at + 1, BLANKS);
            set_parameter(best, is_best ? word : "", take_value(&at));
        } else if ((is_best = scheme_named(word) > best->scheme)) {
            challenge_done(best);
            best->scheme = scheme_named(word);
        }
    }
}
