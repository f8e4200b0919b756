/* browser.h: a real Chromium, through WebDriver. It can reach loopback and resolves no name. */
#pragma once

#include "e2e/harness.h"

/* It lasts until the test ends. */
void browser_start(void);
void browser_go(const char *url);
void browser_resize(int width, int height);
/* The value of a JavaScript expression. */
const json_t *browser_value(const char *expression);
/* These two wait for the element that the CSS selector finds, and act as a person does. */
void browser_click(const char *selector);
void browser_type(const char *selector, const char *text);
/* Waits until that element shows this text. */
void browser_await(const char *selector, const char *text);
/* What the console has had since the last call. */
const char *browser_complaints(void);
