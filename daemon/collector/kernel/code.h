/*
 * Symbolizes kernel frames. It also tracks the loading and unloading of modules and BPF programs,
 * because other code may occupy an address by the time that it is symbolized. Main thread only.
 */
#pragma once

#include "lib/base/hash/map.h"
#include "lib/profile/causes.h"
#include "lib/profile/profile.h"

struct sampler;

struct kernel_range {
    uint64_t begin;
    uint64_t end;
    /* For a module, a hash of its name. For unloaded code, when we learned of the unload. */
    uint64_t detail;
};

struct kernel_ranges {
    VECTOR_FIELDS(struct kernel_range);
};

struct kernel_code {
    struct sampler *sampler;
    /* Where the core kernel's code begins, or 0 if the kernel hides its symbols. */
    uint64_t text;
    /* By address, the names so far: those that last, and those of code that can be unloaded. */
    struct map core_names;
    struct map loaded_names;
    struct kernel_ranges modules;
    uint64_t modules_read_at;
    struct kernel_ranges unloaded;
};

/* Warns if the kernel hides its symbols. */
void kernel_code_init(struct kernel_code *code, struct sampler *sampler);

void kernel_code_note_unload(struct kernel_code *code, uint64_t begin, uint64_t end, uint64_t time);

/* The frame for an address that was running at `time`. It has a name, and no absolute address. */
uint32_t kernel_code_add_frame(struct kernel_code *code, uint64_t address, uint64_t time,
                               struct profile *profile);

/* What a thread waits for if it sleeps under that address, or CAUSE_OTHER if that does not say. */
enum wait_cause kernel_code_cause(struct kernel_code *code, uint64_t address, uint64_t time);

/* Call when no sample from before `time` is still to be named. */
void kernel_code_sweep(struct kernel_code *code, uint64_t time);
