#include "lib/trace/file/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/base/input/units.h"
#include "lib/base/log.h"
#include "lib/trace/file/event_codec.h"
#include "lib/trace/file/profile_codec.h"
#include "lib/trace/file/records.h"

struct trace_reader {
    const char *name;
    bool owns_descriptor;
    struct trace_records records;
    struct trace_header header;
    struct trace_stretch stretch;
    struct trace_progress progress;
};

static char *take_text(struct cursor *input)
{
    return memory_copy_string(cursor_string(input));
}

static uint64_t take_count(struct cursor *input)
{
    return trace_take_below(input, TRACE_HEADER_LIST_LIMIT + 1);
}

static bool take_header(struct cursor *input, struct trace_header *header)
{
    header->origin = trace_take_below(input, TRACE_TIME_LIMIT);
    header->unix_origin = trace_take_below(input, INT64_MAX);
    header->host = take_text(input);
    header->kernel = take_text(input);
    header->version = take_text(input);

    for (uint64_t left = take_count(input); left > 0; left--) {
        struct trace_label label = {take_text(input)};

        label.value = take_text(input);
        vector_push(&header->labels, label);
    }
    for (uint64_t left = take_count(input); left > 0; left--)
        vector_push(&header->counters, take_text(input));
    for (uint64_t left = take_count(input); left > 0; left--) {
        struct trace_probe probe = {take_text(input)};

        probe.name = take_text(input);
        probe.track = take_text(input);
        vector_push(&header->probes, probe);
    }
    return !input->failed;
}

static int read_header(struct trace_reader *reader, int descriptor)
{
    struct trace_progress *progress = &reader->progress;
    struct cursor body;
    uint8_t type;

    int error = trace_records_init(&reader->records, descriptor, &progress->version);
    if (error)
        return error;
    if (progress->version != TRACE_VERSION)
        return progress->version > TRACE_VERSION ? -EPROTONOSUPPORT : -EBADMSG;

    error = trace_records_next(&reader->records, &type, &body);
    if (error)
        return error;
    if (type != TRACE_RECORD_HEADER || !take_header(&body, &reader->header))
        return -EBADMSG;

    progress->end = reader->header.origin;
    return 0;
}

int trace_reader_create(int descriptor, struct trace_reader **result)
{
    AUTO_TRACE_READER struct trace_reader *reader = NEW(struct trace_reader);
    int error = read_header(reader, descriptor);

    reader->name = "the trace";
    if (!error)
        *result = TAKE(reader);
    return error;
}

static const char *explain(int error)
{
    switch (error) {
    case -ENOEXEC:
        return "it is not a trace; make one with smolder trace record";
    case -EPROTONOSUPPORT:
        return "its format is newer than version " STRINGIFY(TRACE_VERSION) "; upgrade smolder";
    case -ENODATA:
        return "it is empty, or was cut short before its header ended; record it again";
    case -EBADMSG:
        return "its header is damaged; copy or record it again";
    default:
        return strerror(-error);
    }
}

int trace_reader_open(const char *path, struct trace_reader **reader)
{
    bool is_standard = strcmp(path, "-") == 0;
    const char *name = is_standard ? "standard input" : path;

    if (is_standard && isatty(STDIN_FILENO))
        return log_error(-EINVAL, "standard input is a terminal; give a trace file");

    AUTO_CLOSE int descriptor =
        is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    int error = descriptor < 0 ? -errno : trace_reader_create(descriptor, reader);
    if (error)
        return log_error(error, "cannot read %s: %s", name, explain(error));

    (*reader)->name = name;
    (*reader)->owns_descriptor = TAKE_DESCRIPTOR(descriptor) >= 0;
    return 0;
}

void trace_reader_destroy(struct trace_reader *reader)
{
    if (!reader)
        return;

    if (reader->owns_descriptor)
        close(reader->records.descriptor);
    trace_records_deinit(&reader->records);
    trace_header_deinit(&reader->header);
    trace_chunk_deinit(&reader->stretch.chunk);
    profile_release(reader->stretch.profile);
    free(reader);
}

const struct trace_header *trace_reader_header(const struct trace_reader *reader)
{
    return &reader->header;
}

const struct trace_progress *trace_reader_progress(const struct trace_reader *reader)
{
    return &reader->progress;
}

static bool is_sound(const struct trace_reader *reader, const struct trace_event *event)
{
    bool is_probe = event->kind >= TRACE_PROBE && event->kind <= TRACE_SPAN_END;

    return event->total < reader->stretch.profile->totals.count &&
           (is_probe ? event->detail < reader->header.probes.count
                     : event->duration < TRACE_TIME_LIMIT);
}

static bool take_stretch(struct trace_reader *reader, struct cursor *input)
{
    struct trace_stretch *stretch = &reader->stretch;
    size_t kept = 0;

    profile_release(stretch->profile);
    trace_chunk_clear(&stretch->chunk);
    stretch->begin = trace_take_below(input, TRACE_TIME_LIMIT);
    stretch->end = stretch->begin + trace_take_below(input, TRACE_TIME_LIMIT - stretch->begin);
    stretch->profile = trace_profile_decode(input, &reader->progress.unknown_incidents);
    if (!stretch->profile || !trace_events_decode(input, stretch->begin, &stretch->chunk))
        return false;

    vector_for_each(&stretch->chunk.events, event) {
        if (event->kind >= TRACE_KIND_COUNT)
            continue;
        if (!is_sound(reader, event))
            return false;
        stretch->chunk.events.items[kept++] = *event;
    }

    reader->progress.unknown_events += stretch->chunk.events.count - kept;
    reader->progress.end = MAXIMUM(reader->progress.end, stretch->end);
    stretch->chunk.events.count = kept;
    return true;
}

const struct trace_stretch *trace_reader_next(struct trace_reader *reader)
{
    struct trace_progress *progress = &reader->progress;

    /* A later release may add types of record. */
    while (!progress->ending) {
        struct cursor body;
        uint8_t type;
        int error = trace_records_next(&reader->records, &type, &body);

        progress->size = reader->records.size;
        if (!error && type == TRACE_RECORD_CHUNK) {
            if (take_stretch(reader, &body))
                return &reader->stretch;
            error = -EBADMSG;
        } else if (!error && type == TRACE_RECORD_END) {
            progress->ending = TRACE_ENDING_WHOLE;
            error = trace_records_are_over(&reader->records) ? 0 : -EBADMSG;
        }

        progress->error = error;
        if (error == -ENODATA)
            progress->ending = TRACE_ENDING_CUT;
        else if (error)
            progress->ending = error == -EBADMSG ? TRACE_ENDING_DAMAGED : TRACE_ENDING_UNREADABLE;
    }
    return NULL;
}

int trace_reader_report(const struct trace_reader *reader)
{
    const struct trace_progress *progress = &reader->progress;
    struct units_text length = units_format_duration(progress->end - reader->header.origin);

    if (progress->ending == TRACE_ENDING_UNREADABLE)
        return log_error(progress->error, "cannot read %s: %s", reader->name,
                         strerror(-progress->error));

    if (progress->ending == TRACE_ENDING_CUT)
        log_message("%s was cut short, or is still being recorded; only its first %s could be read",
                    reader->name, length.text);
    if (progress->ending == TRACE_ENDING_DAMAGED)
        log_message("%s is damaged; only its first %s could be read", reader->name, length.text);
    if (progress->unknown_events || progress->unknown_incidents)
        log_message("%s has %" PRIu64 " events and %" PRIu64
                    " incidents of unknown kinds; upgrade smolder to see them",
                    reader->name, progress->unknown_events, progress->unknown_incidents);
    return 0;
}

bool trace_reader_is_at(const struct trace_reader *reader, const char *path)
{
    struct stat input;
    struct stat output;
    int failed = strcmp(path, "-") == 0 ? fstat(STDOUT_FILENO, &output) : stat(path, &output);

    return !failed && fstat(reader->records.descriptor, &input) == 0 && S_ISREG(input.st_mode) &&
           input.st_dev == output.st_dev && input.st_ino == output.st_ino;
}
