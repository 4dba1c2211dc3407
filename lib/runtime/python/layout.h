/*
 * The offsets of the struct members that a walk reads, for one build of CPython. Compiled for BPF
 * and for the host.
 */
#pragma once

#include "lib/unwind/range.h"

/* A walk reads no further than this into a frame or a code object. */
#define PYTHON_OBJECT_SPAN 256

/* Each is an offset in bytes, or 0 where a version has no such member. */
struct python_layout {
    uint16_t minor_version;

    uint16_t runtime_interpreters;
    uint16_t interpreter_next;
    uint16_t interpreter_threads;
    uint16_t thread_next;
    uint16_t thread_id;
    /* In 3.11 and 3.12 this leads to a cframe, which leads to the frame. */
    uint16_t thread_frame;
    /* From 3.10 to 3.12. */
    uint16_t thread_cframe;
    uint16_t cframe_frame;
    uint16_t cframe_previous;

    uint16_t frame_code;
    uint16_t frame_previous;
    /* Up to 3.10 an index, and then a pointer into the bytecode. */
    uint16_t frame_position;
    /* A byte: up to 3.10, 0 unless the frame is running; in 3.11 a flag; and then its owner. */
    uint16_t frame_entry;
    uint16_t frame_owner;
    /* With `code_copies`: from 3.14, free-threaded builds copy the bytecode for each thread. */
    uint16_t frame_copy_index;
    uint16_t frame_span;

    uint16_t code_name;
    uint16_t code_file;
    uint16_t code_line_table;
    uint16_t code_first_line;
    uint16_t code_bytecode;
    uint16_t code_copies;
    uint16_t code_span;

    uint16_t object_type;
    /* Of a string, and of bytes. */
    uint16_t object_length;
    uint16_t bytes_data;
    uint16_t string_state;
    /* The first bit of the state's `kind`, which is followed by `compact` and `ascii`. */
    uint16_t string_kind_bit;
    uint16_t string_ascii_data;
    uint16_t string_wide_data;

    /* The GIL's last holder: in the runtime, or from 3.12 in an interpreter. */
    uint16_t gil_holder;
};

/* An idle state points into itself where a running one has its anchor, and no further than this. */
#define PYTHON_IDLE_ANCHOR_LIMIT 2048

#define PYTHON_GENERATOR_OWNER 1

/* Frames with this owner or a later one are CPython's own, and stand where C called into it. */
#define PYTHON_FIRST_ENTRY_OWNER 3
