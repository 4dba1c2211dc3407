/*
 * The work of describing one frame, and the reads that its parts share. "The function" and "the
 * code" are those in the step's room, as objects.h leaves them.
 */
#pragma once

#include "lib/runtime/late_step.h"
#include "lib/runtime/v8/objects.h"
#include "lib/runtime/v8/positions.h"
#include "lib/runtime/v8/process.h"

/* In bytes, of a table, of bytecode or of instructions. */
#define V8_ARRAY_LIMIT (1U << 20)

/* A field of an object, and the value that it had. */
struct v8_reference {
    uint64_t address;
    uint64_t value;
};

struct v8_job {
    /* It has no stack. */
    struct late_step late;
    struct v8_process *process;
    struct runtime_function *result;
    /* The Script of the result, and then of each function that is inlined into it. */
    VECTOR(uint64_t) scripts;
    /* To each string that has been read. */
    VECTOR(struct v8_reference) strings;
};

/* 0 if it is not known. */
uint32_t v8_job_find_line(struct v8_job *job, uint64_t script, int64_t offset);

/* Appends the contents of a ByteArray, or with another offset, of a BytecodeArray. */
struct cursor v8_job_read_bytes(struct v8_job *job, uint64_t array, uint64_t offset,
                                struct buffer *bytes);

void v8_job_read_positions(struct v8_job *job, uint64_t table, struct v8_positions *positions);
void v8_job_read_bytecode_positions(struct v8_job *job, uint64_t bytecode,
                                    struct v8_positions *positions);

/* Fills in the function's name, file and first line, and adds its script to the job's. */
bool v8_job_read_source(struct v8_job *job, struct runtime_inlined *source);

/* After remote_forget: whether the collector has left those strings where they were. */
bool v8_job_strings_are_unmoved(struct v8_job *job);

/* Makes one of the optimized code's literals the function. -1 is the one that was compiled. */
bool v8_job_identify_literal(struct v8_job *job, int64_t index);
