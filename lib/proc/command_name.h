/*
 * Chooses the name for a process. That is normally the name that it was started by. For an
 * interpreter or the dynamic loader, it is the script, module, jar or program in the arguments.
 * Arguments may contain secrets, so if it is unclear which argument is that name, none is used.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/cursor.h"

#define COMMAND_NAME_LIMIT 127

/* Whether a program of this name runs code that its arguments name. */
bool command_name_is_launcher(const char *name);

/* Whether it only stands for an open file, as the last part of /proc/self/exe does. */
bool command_name_is_placeholder(const char *name);

/*
 * `arguments` are terminated strings, from the program's own name on. Returns the name, for the
 * caller to free, or NULL for a worker of Python's multiprocessing, which has its parent's.
 */
char *command_name_choose(const char *started_by, struct cursor arguments);

/* The same for a live task, or NULL if it cannot be read. It can hang on the task's memory. */
char *command_name_read(uint32_t task);
