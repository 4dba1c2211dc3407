/* The state and the results of a walk of Toy frames. Plain data, for BPF and the host. */
#pragma once

#include "lib/runtime/frames.h"

#define TOY_NAME_WORDS 4

/* A `detail`. In facts these are offsets in the file, and in a process they are addresses. */
struct toy_places {
    uint64_t current_frame;
    uint64_t loop_begin;
    uint64_t loop_end;
};

/* These two are laid out as in tests/workloads/toy.c. A function is a function_record's bytes. */
struct toy_function {
    uint64_t name[TOY_NAME_WORDS];
    uint64_t first_line;
};

struct toy_frame {
    uint64_t previous;
    uint64_t function;
    uint64_t anchor;
    uint64_t position;
};

struct toy_walk {
    struct runtime_frame frames[RUNTIME_FRAME_LIMIT];
    uint64_t lineage;
    uint64_t next;
    uint64_t key;
    uint32_t count;
    uint32_t status;
    struct toy_frame frame;
    struct toy_function function;
};
