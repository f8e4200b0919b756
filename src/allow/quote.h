/* quote.h: a user's text, made fit for an error message. Private to this folder. */
#pragma once

struct quoted {
    char text[112];
};

/* In quotes, shortened, in printable ASCII, and without what may be a URL's password. */
struct quoted quote(const char *text);
