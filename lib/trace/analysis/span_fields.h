/* The fields by which spans can be sorted and filtered. */
#pragma once

#include "lib/trace/analysis/walk.h"

#define SPAN_FIELD_NAMES \
    "latency, running, runnable, blocked, unknown, start, end, pid, tid, name, comm, thread"

/* One allocation, which has the texts and the arguments after it. */
struct span_row {
    struct trace_interval interval;
    uint64_t spent[TRACE_STATE_COUNT];
    /* Ties are settled by which began first. */
    uint64_t serial;
    uint32_t pid;
    uint32_t tid;
    uint32_t probe;
    bool has_losses;
    bool is_finished;
    const char *name;
    const char *comm;
    const char *thread;
    struct cursor arguments;
    size_t size;
};

/* Those up to SPAN_END are times. */
enum span_field_kind {
    SPAN_LATENCY,
    SPAN_RUNNING,
    SPAN_RUNNABLE,
    SPAN_BLOCKED,
    SPAN_UNKNOWN,
    SPAN_START,
    SPAN_END,
    SPAN_PID,
    SPAN_TID,
    SPAN_NAME,
    SPAN_COMM,
    SPAN_THREAD,
    SPAN_ARGUMENT,
};

/* It borrows its name, which is not terminated. */
struct span_field {
    enum span_field_kind kind;
    const char *name;
    size_t length;
};

struct span_value {
    bool is_present;
    /* NULL for a number. */
    const char *text;
    __int128 number;
};

struct span_filter {
    struct span_field field;
    /* Whether a value passes if it is less than ours, equal to it, or greater. */
    bool passes[3];
    bool seeks_part;
    const char *text;
    bool is_number;
    __int128 number;
};

/* An option setter for a struct span_field. args.NAME, or any name but ours, is an argument. */
const char *span_field_set_option(void *field, const char *value);

/* Reads "latency>1ms", and borrows it. Returns NULL, or what was expected. */
const char *span_filter_parse(const char *text, struct span_filter *filter);

struct span_value span_value_of(const struct span_row *row, const struct span_field *field,
                                uint64_t origin);

/* Of values that are present. Numbers come before texts. */
int span_value_compare(struct span_value left, struct span_value right);

/* A value that is absent passes no filter. */
bool span_filter_accepts(const struct span_filter *filter, struct span_value value);
