/* challenge.h: what a WWW-Authenticate header asks for (RFC 9110, section 11). */
#pragma once

enum challenge_scheme { CHALLENGE_NONE, CHALLENGE_BASIC, CHALLENGE_BEARER }; /* worst first */

struct challenge {
    enum challenge_scheme scheme;
    char *realm, *service; /* each may be NULL */
};

/* Keeps the best of the header's challenges and the one that is there. */
void challenge_read(struct challenge *best, const char *header);
void challenge_done(struct challenge *challenge);
#define AUTO_CHALLENGE __attribute__((cleanup(challenge_done)))
