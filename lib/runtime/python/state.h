/* Where a walk of Python frames stands, and what it finds. Plain data, for BPF and the host. */
#pragma once

#include <stdbool.h>

#include "lib/runtime/python/layout.h"

#define PYTHON_FRAME_LIMIT 1024
/* How much of each part of a code object goes into its key. */
#define PYTHON_DIGEST_WORDS 8
/* It is beyond any code, and so has no line. */
#define PYTHON_POSITION_UNKNOWN INT32_MAX

struct python_process {
    uint64_t runtime;
    uint64_t code_type;
    /* The eval loop's addresses. The shim has no use for them. */
    struct python_range loop;
    struct python_range cold_loop;
    struct python_layout layout;
};

struct python_frame {
    /* The key of its code object. */
    uint64_t code;
    /* At the end of a run: an address within its native frame, or 0 up to 3.10. */
    uint64_t anchor;
    /* In bytes from the start of the bytecode. */
    int32_t position;
    /*
     * It is the outermost of the frames that one call of the eval loop is running. Up to 3.10 that
     * is every frame, but for one that is suspended or is in a call of a trace function.
     */
    uint32_t ends_run;
};

enum python_status {
    PYTHON_COMPLETE,
    PYTHON_UNREADABLE,
    PYTHON_TOO_DEEP,
    /* Which state the thread is running cannot be told. */
    PYTHON_AMBIGUOUS,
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
    /* These four are set before it starts. `host` is whatever the seam needs. */
    struct python_process process;
    uint64_t lineage;
    struct python_thread thread;
    uint64_t host;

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

    /* Leaf first. */
    struct python_frame frames[PYTHON_FRAME_LIMIT];
};
