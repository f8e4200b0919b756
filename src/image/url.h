/* url.h: whom a URL would be sent to. */
#pragma once

#include <stdbool.h>

struct url_site {
    char text[300]; /* SCHEME://HOST:PORT, which is safe to show; "" unless it is HTTP or HTTPS */
    bool is_secure, is_loopback;
};

struct url_site url_site_of(const char *url);
/* Returns the URL with one more parameter, and frees the old one. */
char *url_add_query(char *url, const char *name, const char *value);
