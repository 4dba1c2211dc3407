/* Heap support for a recording: makes the command load the shim, and says if nothing did. */
#pragma once

#include "lib/capture/capture.h"

bool heap_target_is_wanted(const struct capture_settings *settings);

/* Returns the value of LD_PRELOAD for the command, for the caller to free. Logs any failure. */
char *heap_target_choose_preloads(void);

/* For the command's process, just before its exec. */
void heap_target_set_environment(const char *preloads);

/* Explains a profile that has no memory. `buffer_count` is as in struct collector_status. */
void heap_target_report(const struct profile *profile, uint64_t buffer_count, bool has_command);
