/*
 * Writes a trace file while the capture runs. Each call has written its data to the file by the
 * time that it returns, so a crash loses none of that data. One thread at a time. Failures are not
 * logged.
 */
#pragma once

#include "lib/profile/profile.h"
#include "lib/trace/chunk.h"
#include "lib/trace/header.h"

struct trace_writer;

/* Borrows the descriptor, which may be a pipe. */
int trace_writer_create(int descriptor, const struct trace_header *header,
                        struct trace_writer **writer);

/*
 * Stretches adjoin, and their times are monotonic. The events are sorted, but one that came late
 * may be from before `begin`. The profile is named. It has the stretch's incidents and all of its
 * totals, some of which, such as lost time, no event refers to.
 */
int trace_writer_add(struct trace_writer *writer, uint64_t begin, uint64_t end,
                     const struct trace_chunk *chunk, const struct profile *profile);

/* Marks the file as whole. */
int trace_writer_finish(struct trace_writer *writer);

/* The bytes written so far. */
uint64_t trace_writer_size(const struct trace_writer *writer);

/* Takes NULL too. */
void trace_writer_destroy(struct trace_writer *writer);
