/* cli.h: further words for the tests of the command line. */
#pragma once

#include "harness.h"

/* The standard output of a command line that must succeed. */
#define CLI(...) EXPECT_EXIT(cli(ARGV(__VA_ARGS__)), 0)

const json_t *cli_json(const char *output);
/* Starts `warmbox ARGUMENTS` with both outputs going to the file "out" in the daemon's folder. */
pid_t begin_cli(const char *arguments, int in_fd);
void await_printed(const char *part);
