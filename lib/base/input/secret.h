/* Reads passwords and tokens. They come from files, so that they never appear on a command line. */
#pragma once

#include <stdbool.h>

#define SECRET_LIMIT 8192

/*
 * Gives the file's one line, without a byte-order mark or the space around it, for the caller to
 * free. Logs any failure, under the name of the option, and never what the file holds.
 */
int secret_read(const char *option, const char *path, char **secret);

/* Takes a time that depends on the guess alone. */
bool secret_equals(const char *secret, const char *guess);
