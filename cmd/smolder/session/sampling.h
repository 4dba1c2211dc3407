/* The options shared by the commands that sample stacks: `smolder record` and `smolder top`. */
#pragma once

#include "cmd/smolder/session/session.h"
#include "lib/profile/derived/view.h"

struct sampling_settings {
    struct session_settings session;
    enum frame_view view;
    bool shows_kernel_threads;
};

/* For settings that begin with a struct sampling_settings. */
/* clang-format off */
#define SAMPLING_OPTIONS \
    SESSION_OPTIONS, \
    {"type", 't', "LIST", \
     "types to record, with commas between them\n(default cpu, unless -e is given)", \
     capture_set_types_option, NULL, SESSION_MEMBER(capture.types)}, \
    {"event", 'e', "SPEC", "sample a perf event, such as cycles or page-faults@100;\n" \
     "may be repeated", event_set_sample_option, NULL, SESSION_MEMBER(capture.events)}, \
    {"hz", 'F', "RATE", "samples per second on each CPU", capture_set_rate_option, "99", \
     SESSION_MEMBER(capture.rate)}, \
    {"frames", 0, "KIND", \
     VIEW_HELP, \
     profile_set_view_option, "all", offsetof(struct sampling_settings, view)}, \
    {"kernel-threads", 0, NULL, "show the waits of kernel threads in tables and HTML pages", \
     options_set_flag, NULL, offsetof(struct sampling_settings, shows_kernel_threads)}
/* clang-format on */

/* As session_settings_finish. */
int sampling_settings_finish(struct sampling_settings *settings, char **rest);
