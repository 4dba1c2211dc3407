/* The options of smolder trace record. */
#pragma once

#include "cmd/smolder/session/session.h"

struct trace_record_settings {
    struct session_settings session;
    const char *output;
};

/* Returns false if the program should exit with `*status`. */
bool trace_record_settings_parse(struct trace_record_settings *settings, int count,
                                 char **arguments, enum exit_status *status);
