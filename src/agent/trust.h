/* trust.h: the files of certificates that a sandbox's programs are pointed at. */
#pragma once

#include "wire/message.h"

/* Puts each in place atomically, unless it is there already. */
int trust_install(const struct gate_spec *spec, struct wb_error *err);
