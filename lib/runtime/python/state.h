/* The state and the results of a walk of Python frames. Plain data, for BPF and the host. */
#pragma once

#include <stdbool.h>

#include "lib/runtime/frames.h"
#include "lib/runtime/python/layout.h"

#define PYTHON_STRING_LIMIT 1024
#define PYTHON_LINE_TABLE_LIMIT (128U << 10)
/* How much of each part of a code object goes into its key. */
#define PYTHON_DIGEST_WORDS 8

struct python_process {
    uint64_t runtime;
    uint64_t code_type;
    /* The eval loop's addresses. The shim has no use for them. */
    struct code_range loop;
    struct code_range cold_loop;
    struct python_layout layout;
};

/* A function_record's bytes, for a code object. Followed by the line table. */
struct python_code {
    int32_t first_line;
    uint16_t minor_version;
    uint16_t has_line_table;
    uint64_t line_table_size;
    struct python_string {
        uint32_t size;
        /* Bytes a character. */
        uint32_t width;
        uint8_t characters[PYTHON_STRING_LIMIT];
    } name, file;
};

struct python_part {
    uint64_t address;
    /* In bytes. 0 with a width of 0 if it could not be read. */
    uint32_t size;
    uint32_t width;
};

/* The start of an object. */
struct python_object {
    _Alignas(uint64_t) uint8_t bytes[PYTHON_OBJECT_SPAN];
};

/* The thread whose frames are wanted. */
struct python_thread {
    /* Its pthread_self(). */
    uint64_t id;
    uint64_t stack_pointer;
    /* It is its process's first thread. */
    bool is_first;
    /* It may be in the eval loop, so states that other threads made are worth trying. */
    bool may_borrow;
};

struct python_search {
    uint64_t first_interpreter;
    /* The next of each to try. */
    uint64_t interpreter;
    uint64_t next;

    /* The state that is being tried, and how far the way to its anchor has been followed. */
    uint64_t candidate;
    uint64_t frame;
    uint32_t depth;
    bool is_own;

    bool is_suggested;
    bool tries_others;
    bool has_subinterpreters;

    /* The best state so far, and how far its anchor is above the stack pointer. */
    uint64_t found;
    uint64_t distance;
    /* How many of the states that were listed have the thread's id. */
    uint64_t own_count;
};

struct python_walk {
    /*
     * Leaf first. A position is in bytes of bytecode. Up to 3.10 there are no anchors, and every
     * frame ends a run but one that is suspended or is in a call of a trace function.
     */
    struct runtime_frame frames[RUNTIME_FRAME_LIMIT];

    /* These five are set before it starts. `host` is whatever the seam needs. */
    struct python_process process;
    uint64_t lineage;
    struct python_thread thread;
    uint64_t host;
    /* The frames before this are another runtime's. `count` includes them. */
    uint32_t first;

    struct python_search search;
    uint64_t cframe;
    uint64_t frame;
    uint32_t count;
    uint32_t status;
    bool is_in_first_run;
    struct python_object frame_object;

    /* The last code object that was read. */
    uint64_t code;
    uint64_t key;
    struct python_object code_object;
    struct python_object string_object;
    struct python_part name;
    struct python_part file;
    struct python_part line_table;
    uint64_t digest[PYTHON_DIGEST_WORDS];
};

_Static_assert(sizeof(struct python_process) <= RUNTIME_DETAIL_WORDS * 8, "it is a detail");
