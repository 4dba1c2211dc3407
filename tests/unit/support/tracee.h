/* Single-steps a workload for a test, and runs our stack walker on it. */
#pragma once

#include <sys/ptrace.h> /* Before arch.h, whose kernel header would turn its names into macros. */
#include <sys/types.h>
#include <sys/user.h>

#include "lib/unwind/inference/recovery.h"

struct tracee_module {
    uint64_t begin;
    uint64_t end;
    uint64_t bias;
    struct object *object;
    struct unwind_source source;
};

struct tracee {
    pid_t pid;
    struct user_regs_struct registers;
    int pending_signal;
    uint64_t stack_top;
    VECTOR(struct tracee_module *) modules;
};

/* Runs the program up to its first SIGTRAP. */
void tracee_start(struct tracee *tracee, const char *program);
void tracee_finish(struct tracee *tracee);

/* Runs one instruction. Returns false at the program's second SIGTRAP. */
bool tracee_step(struct tracee *tracee);

uint64_t tracee_read(const struct tracee *tracee, uint64_t address);
struct unwind_rule tracee_rule_at(struct tracee *tracee, uint64_t address);
enum unwind_status tracee_walk(struct tracee *tracee, struct frame_list *frames);
