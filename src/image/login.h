/* login.h: requests to a registry, which answer its challenges and explain its refusals. */
#pragma once

#include "image/web.h"

struct login {
    struct web web;
    char *authorization; /* private from here */
    bool may_turn_plain;
};

void login_init(struct login *login, const struct wb_fetch *fetch);
void login_done(struct login *login);

/* `request.url` is a path beneath the repository. On success, `web` has a reply of 200 or 206. */
int login_get(struct login *login, struct web_request request, struct wb_error *err);
