/* The options of smolder record. */
#pragma once

#include "cmd/smolder/session/sampling.h"
#include "lib/format/output.h"

struct record_settings {
    struct sampling_settings sampling;
    bool lists_events;
    const struct format *format;
    struct output_list outputs;
};

/* Returns false if the program should exit with `*status`. */
bool record_settings_parse(struct record_settings *settings, int count, char **arguments,
                           enum exit_status *status);
void record_settings_deinit(struct record_settings *settings);
