/* Runs a runtime's stepper and reader over a process whose memory is a fuzzer's input. */
#pragma once

#include "lib/runtime/late_step.h"
#include "lib/runtime/reader.h"

/* Where that memory begins. It is the thread's stack too. */
#define FUZZ_MEMORY_BASE 0x10000

struct fuzz_process {
    const struct stepper_reader *reader;
    struct runtime_facts facts;
    struct cursor memory;
    /* So many of its first bytes count as the runtime's file. */
    uint64_t built_in_size;
    bool is_late;
};

/* Appends "NAME:LINE " for the innermost function of each frame. */
void fuzz_walk(struct fuzz_process *process, struct unwind_state state, struct buffer *text);
