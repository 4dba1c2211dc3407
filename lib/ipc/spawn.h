/* Starts the helper programs that work for a front end: the collector and its children. */
#pragma once

#include <sys/types.h>

/* Where a started program finds the socket to its parent. */
#define SPAWN_SOCKET 3

/*
 * Opens a program in ../libexec, as seen from the running one, and logs any failure. Holding the
 * descriptor keeps restarts working when an upgrade replaces the file.
 */
int spawn_open_program(const char *name);

/*
 * Starts it in a session of its own, beyond the reach of Ctrl-C, with no environment and with only
 * standard error and the socket open. Returns our end of the socket.
 */
int spawn_program(int program, const char *name, const char *argument, pid_t *pid);

/* For a started program's main. Returns 0, or an error if a user ran it by hand. */
int spawn_greet(int count, char **arguments);
