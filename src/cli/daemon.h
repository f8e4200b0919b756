/* daemon.h: the two commands that own the state folder. Each returns an exit status, and prints one
 * line to standard error if it fails. `config_path` is NULL for the defaults. */
#pragma once

int daemon_serve(const char *config_path);
/* Ends every session and sandbox of the deployment. Refused while a daemon holds the folder. */
int daemon_purge(const char *config_path);
