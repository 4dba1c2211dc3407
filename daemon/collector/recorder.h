/* Adds finished samples to their slice's profile, with each address made relative to its file. */
#pragma once

#include "daemon/collector/files.h"
#include "daemon/collector/python_codes.h"
#include "daemon/collector/request.h"
#include "daemon/collector/sample.h"
#include "daemon/collector/slices.h"

struct recorder {
    struct files *files;
    struct python_codes *python_codes;
    const struct request *request;
    uint32_t kernel_frame_limit;
    /* Without them, the kernel's frames are shown as one. */
    bool has_kernel_symbols;
};

void recorder_add_sample(const struct recorder *recorder, const struct sample *sample);

/* The process may be NULL. */
void recorder_add_lost(struct slice *slice, const struct lost_process *process,
                       struct lost_amount amount, enum loss_reason reason);
