/* page.h: the status page. It is one document with no data in it, and a client of v1. */
#pragma once

#include "api/call.h"

/* Whether the request is for the page. */
bool page_is_wanted(const struct call *call);
call_step page_serve;
