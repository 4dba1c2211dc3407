/* What recording the GPU takes of a command: loading the shim, and saying whom it missed. */
#pragma once

#include "lib/capture/capture.h"

struct gpu_statuses {
    VECTOR_FIELDS(struct gpu_status);
};

bool gpu_target_is_wanted(const struct capture_settings *settings);

/* Sets the variables by which a command that we start will load the shim. Logs any failure. */
int gpu_target_set_environment(void);

/* Keeps the latest that has been said of each process. */
void gpu_target_note(struct gpu_statuses *statuses, const struct collector_status *status);

void gpu_target_report(const struct gpu_statuses *statuses);
