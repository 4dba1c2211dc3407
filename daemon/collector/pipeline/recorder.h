/* Turns a finished sample into a profile's stack and labels, with addresses relative to files. */
#pragma once

#include "daemon/collector/kernel/code.h"
#include "daemon/collector/kernel/request.h"
#include "daemon/collector/pipeline/slices.h"
#include "daemon/collector/process/files.h"
#include "daemon/collector/stacks/python_codes.h"
#include "daemon/collector/stacks/stacks.h"

struct probes;

struct recorder {
    struct probes *probes;
    struct files *files;
    struct python_codes *python_codes;
    struct kernel_code *kernel;
    const struct request *request;
    uint32_t kernel_frame_limit;
};

/* Adds the sample's stack and labels to a profile, and returns a total with just those. */
struct profile_total recorder_describe(const struct recorder *recorder, const struct sample *sample,
                                       struct profile *profile);

/* The same for whatever ended the sample's wait, on top of the total's stack. */
void recorder_describe_waker(const struct recorder *recorder, const struct sample *sample,
                             struct profile *profile, struct profile_total *total);

#define RECORDER_NO_USER UINT32_MAX

uint32_t recorder_add_process_labels(struct profile *profile, uint32_t pid, uint32_t user,
                                     const char *comm);
uint32_t recorder_add_marker(struct profile *profile, uint32_t stack, const char *text);
const char *recorder_service_of(const struct sample *sample);
