/*
 * Messages for the user, one line each, on standard error. Any thread may call these. Control
 * characters are replaced, since messages quote names that a profiled program chose.
 */
#pragma once

#include "lib/base/macros.h"

/* Sets the name that starts each line. The string must outlive the program's threads. */
void log_set_program(const char *name);
const char *log_program(void);

PRINTF_LIKE(1) void log_message(const char *format, ...);

/* Shows a line that the next status or message replaces. Does nothing off a terminal. */
PRINTF_LIKE(1) void log_status(const char *format, ...);

/* Logs and evaluates to `code`, so that a failure is reported and returned in one expression. */
#define log_error(code, ...) \
    ({ \
        int logged_code = (code); \
        log_message(__VA_ARGS__); \
        logged_code; \
    })
