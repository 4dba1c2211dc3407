/*
 * The unwinder's work for a process whose runtime has a stepper: surveying that runtime, stepping
 * through its frames, and describing their code. The job brings the process's memory, read-only.
 */
#pragma once

#include "daemon/inspector/cache.h"
#include "lib/ipc/channel.h"
#include "lib/runtime/late_step.h"
#include "lib/runtime/reader.h"

/* For one job. */
struct stepping {
    const struct stepper_reader *reader;
    /* Its `derived` is a struct surveyed_process. */
    struct cached_file *process;
    int memory;
    uint32_t tid;
    struct late_step late;
    /* Those that the job has found or described. */
    VECTOR(struct stepped_frame) frames;
};

/* Returns whether the runtime has been surveyed, now or earlier. It reports that if the job asks.
 */
bool stepping_begin(struct stepping *stepping, struct cache *cache, int socket,
                    const struct stepper_job *job, int memory);
void stepping_end(struct stepping *stepping);

/* As a code_locator's `step`, for a frame that is in this mapping. */
enum unwind_status stepping_step(struct stepping *stepping, const struct walk_mapping *mapping,
                                 struct unwind_state *state, struct unwind_frame *frame);

/* As in struct unwind_result. Call it after the steps. */
uint64_t stepping_find_replacement(struct stepping *stepping);

/* Answers an INSPECTOR_DESCRIBE_CODE. */
int stepping_describe(struct cache *cache, int socket, struct message *message);
