/*
 * The runtimes' steppers take long to verify, and most hosts need none. So a program that captures
 * stacks is first loaded without them, and leaves such stacks to the unwinder. When a process needs
 * one, the collector loads a twin of the program that has it, and the first hands every run to
 * that.
 */
#pragma once

#include "bpf/shared.h"

/* Put this before the program. The collector finds the map by its name. */
#define DEFINE_TWIN(program) \
    struct { \
        __uint(type, BPF_MAP_TYPE_PROG_ARRAY); \
        __uint(max_entries, 1); \
        __type(key, uint32_t); \
        __type(value, uint32_t); \
    } program##_twin SEC(".maps")

/* Begin the program with this. It does not return if there is a twin. */
#define HAND_TO_TWIN(program, context) \
    do { \
        if (!settings.steppers) \
            bpf_tail_call_static(context, &program##_twin, 0); \
    } while (0)
