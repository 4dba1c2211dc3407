/*
 * Allocates the tracks of a Perfetto file. Slices on one track must nest, so slices that may
 * overlap get a row of lanes. The lanes are tracks with the same name, which Perfetto shows as one.
 * A track is declared only if it is used.
 */
#pragma once

#include "lib/base/hash/map.h"
#include "lib/trace/analysis/selection.h"
#include "lib/trace/export/perfetto/writer.h"

#define PERFETTO_LANE_LIMIT 65536
#define PERFETTO_NO_LANE SIZE_MAX

/* What has rows: a thread, a process, the CPUs, or the whole trace. A zeroed one is unused. */
struct perfetto_scope {
    struct perfetto_scope *parent;
    uint64_t track;
    struct map rows;
};

enum perfetto_row_kind {
    /* Numbered by CPU, and shown in this order. */
    ROW_CPU,
    ROW_HARD_INTERRUPTS,
    ROW_SOFT_INTERRUPTS,
    ROW_QUEUED_WORK,
    ROW_STATE,
    ROW_WAITS,
    ROW_LOSSES,
    ROW_COUNTER,
    ROW_PROBE,
    ROW_GPU_STREAM,
    ROW_KIND_COUNT,
};

struct perfetto_lane {
    uint64_t track;
    uint64_t busy_until;
};

struct perfetto_row {
    struct perfetto_scope *scope;
    enum perfetto_row_kind kind;
    uint64_t number;
    char *name;
    VECTOR(struct perfetto_lane) lanes;
};

/* Marks it as used. Its owner declares its track when it ends, since its name may change. */
uint64_t perfetto_scope_track(struct perfetto_writer *writer, struct perfetto_scope *scope);
void perfetto_scope_deinit(struct perfetto_scope *scope);

/* Finds a row, or makes it with this name. It lasts as long as the scope. */
PRINTF_LIKE(4)
struct perfetto_row *perfetto_row(struct perfetto_scope *scope, enum perfetto_row_kind kind,
                                  uint64_t number, const char *format, ...);

/* Takes the first lane that is free from the interval's start, or PERFETTO_NO_LANE. */
size_t perfetto_row_take(struct perfetto_row *row, struct trace_interval interval);

/* Lane 0 may be used without being taken, by what cannot overlap. */
uint64_t perfetto_row_track(struct perfetto_writer *writer, struct perfetto_row *row, size_t lane);
