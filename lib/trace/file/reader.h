/*
 * Reads a trace file from start to end, holding one chunk at a time. From a truncated or damaged
 * file, it returns every chunk before the damage. One thread at a time.
 */
#pragma once

#include "lib/profile/profile.h"
#include "lib/trace/chunk.h"
#include "lib/trace/header.h"

struct trace_reader;

/* What trace_writer_add was given. An event's kind, total and probe are known to exist. */
struct trace_stretch {
    uint64_t begin;
    uint64_t end;
    struct trace_chunk chunk;
    struct profile *profile;
};

enum trace_ending {
    TRACE_ENDING_NOT_REACHED,
    TRACE_ENDING_WHOLE,
    TRACE_ENDING_CUT,
    TRACE_ENDING_DAMAGED,
    /* A read failed, so the file may well have more. */
    TRACE_ENDING_UNREADABLE,
};

struct trace_progress {
    enum trace_ending ending;
    /* Unless it is whole, why not: a negative errno. */
    int error;
    uint32_t version;
    /* The bytes read. */
    uint64_t size;
    /* The end of the last chunk, or the header's origin. */
    uint64_t end;
    /* What only a later release knows, and was passed over. */
    uint64_t unknown_events;
    uint64_t unknown_incidents;
};

#define AUTO_TRACE_READER CLEANUP(trace_reader_cleanup)

/*
 * Borrows the descriptor, which may be a pipe, and logs nothing. Fails with -ENOEXEC if the file is
 * no trace, -EPROTONOSUPPORT if its version is newer, and -ENODATA or -EBADMSG if its header is cut
 * or damaged.
 */
int trace_reader_create(int descriptor, struct trace_reader **reader);

/* The same for a path, or "-", which must outlive the reader. It logs any failure. */
int trace_reader_open(const char *path, struct trace_reader **reader);

/* Takes NULL too. */
void trace_reader_destroy(struct trace_reader *reader);

static inline void trace_reader_cleanup(struct trace_reader **reader)
{
    trace_reader_destroy(*reader);
}

const struct trace_header *trace_reader_header(const struct trace_reader *reader);
const struct trace_progress *trace_reader_progress(const struct trace_reader *reader);

/* Valid until the next call. NULL at the end, of whatever kind. */
const struct trace_stretch *trace_reader_next(struct trace_reader *reader);

/* Logs what could not be read so far. It fails only if a read did. */
int trace_reader_report(const struct trace_reader *reader);

/* Whether writing to the path would change the file that is being read. */
bool trace_reader_is_at(const struct trace_reader *reader, const char *path);
