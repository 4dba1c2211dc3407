/*
 * GPU support for a recording: makes the command load the shim, and reports the processes whose GPU
 * work was missed.
 */
#pragma once

#include "lib/capture/capture.h"

struct gpu_statuses {
    VECTOR_FIELDS(struct gpu_status);
};

bool gpu_target_is_wanted(const struct capture_settings *settings);

/* Sets the variables by which a command that we start will load the shim. Logs any failure. */
int gpu_target_set_environment(void);

/* Keeps the latest status of each process. */
void gpu_target_note(struct gpu_statuses *statuses, const struct collector_status *status);

void gpu_target_report(const struct gpu_statuses *statuses);
