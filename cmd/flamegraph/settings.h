/* flamegraph's commands and options. */
#pragma once

#include <regex.h>

#include "lib/base/input/options.h"
#include "lib/format/output.h"
#include "lib/profile/derived/view.h"

enum action {
    ACTION_DRAW,
    ACTION_FUSE,
    ACTION_DIFF,
    ACTION_TOP,
};

struct pattern {
    bool is_set;
    regex_t compiled;
};

struct scaling_choice {
    bool is_set;
    enum scaling kind;
};

struct settings {
    enum action action;
    char **paths;
    size_t path_count;
    const char *column;
    const char *unit;
    struct pattern focus;
    struct pattern ignore;
    enum frame_view view;
    bool shows_lines;

    struct output output;
    const char *title;
    bool shows_kernel_threads;
    struct scaling_choice scaling;
    /* Percentage points, or negative for no threshold. */
    double threshold;
};

/* Returns false if the program should exit with `*status`. */
bool settings_parse(struct settings *settings, int count, char **arguments,
                    enum exit_status *status);
void settings_deinit(struct settings *settings);
