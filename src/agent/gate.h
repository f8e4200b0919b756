/* gate.h: answers MSG_GATE, and serves the ports that it opens. */
#pragma once

#include "wire/frame.h"

void gate_open(struct buffer *out, struct frame *request);
/* The owner has gone. The ports stay, but make no tunnel until an owner asks again. */
void gate_close(void);
bool gate_has_port(uint16_t number);

void gate_watch(void);
void gate_advance(struct buffer *out);
