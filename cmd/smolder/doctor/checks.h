/*
 * The checks that `smolder doctor` runs. Each adds its findings, and changes nothing on the host.
 */
#pragma once

#include <stdbool.h>

#include "cmd/smolder/doctor/findings.h"

void doctor_check_kernel(struct findings *findings);
void doctor_check_gpu(struct findings *findings);

/* These ask our other programs, so that the answer is the one that they would act on. */
void doctor_check_sampling(struct findings *findings);
void doctor_check_daemon(struct findings *findings, const char *configuration);

/* Gives up root. Returns false, and has logged why, if the process could not be checked. */
bool doctor_check_process(struct findings *findings, uint32_t pid);
