/* The options of smolder record. */
#pragma once

#include "lib/base/options.h"
#include "lib/capture/settings.h"
#include "lib/format/output.h"
#include "lib/profile/view.h"

struct record_settings {
    struct capture_settings capture;
    bool is_whole_host;
    /* Ends with NULL. NULL if the target is not a command. */
    char **command;
    /* 0 for no limit. */
    uint64_t duration;
    const struct format *format;
    enum frame_view view;
    struct output_list outputs;
    /* The user asked for a profile on standard output, so a command must keep off it. */
    bool reserves_standard_output;
};

/* Returns false if the program should exit with `*status`. */
bool record_settings_parse(struct record_settings *settings, int count, char **arguments,
                           enum exit_status *status);
void record_settings_deinit(struct record_settings *settings);
