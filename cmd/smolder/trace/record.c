#include "cmd/smolder/trace/record.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "cmd/smolder/session/gpu_target.h"
#include "cmd/smolder/trace/record_settings.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/version.h"
#include "lib/profile/summary.h"
#include "lib/trace/file/writer.h"

struct tracing {
    struct trace_record_settings settings;
    int output;
    bool has_created_output;
    /* NULL until the first slice, so that an old file outlives a command that cannot be run. */
    struct trace_writer *writer;
    int error;

    /* A slice's events, with its counts made into values. */
    struct trace_chunk converted;
    struct gpu_statuses gpu_processes;
    uint64_t duration;
    uint64_t event_count;
    uint64_t lost_count;
    struct profile_summary stacks;
};

static int prepare(void *context)
{
    struct tracing *tracing = context;
    const char *path = tracing->settings.output;

    tracing->output = strcmp(path, "-") == 0
                          ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                          : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    tracing->has_created_output = tracing->output >= 0 && strcmp(path, "-") != 0;
    if (tracing->output < 0 && errno == EEXIST)
        tracing->output = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (tracing->output < 0)
        return log_error(-errno, "cannot write %s: %m; choose another path with -o", path);

    log_message("tracing; Ctrl-C stops early");
    return 0;
}

static void describe(const struct tracing *tracing, const struct capture_slice *first,
                     struct trace_header *header)
{
    const struct capture_settings *capture = &tracing->settings.session.capture;
    struct utsname system = {0};

    uname(&system);
    header->origin = first->begin;
    header->unix_origin = first->profile->begin;
    header->host = memory_copy_string(system.nodename);
    header->kernel = memory_copy_string(system.release);
    header->version = memory_copy_string(SMOLDER_VERSION);

    vector_for_each(&capture->labels, label)
        vector_push(&header->labels, (struct trace_label){memory_copy_string(label->key),
                                                          memory_copy_string(label->value)});
    for (size_t i = 0; i < capture->events.count; i++)
        vector_push(&header->counters, memory_copy_string(capture->events.events[i].name));
    for (size_t i = 0; i < capture->events.derived_count; i++)
        vector_push(&header->counters, memory_copy_string(capture->events.derived[i].name));
    vector_for_each(&capture->probes, probe)
        vector_push(&header->probes, (struct trace_probe){memory_copy_string(probe->text),
                                                          memory_copy_string(probe->name),
                                                          memory_copy_string(probe->track)});
}

static int begin_file(struct tracing *tracing, const struct capture_slice *first)
{
    CLEANUP(trace_header_deinit) struct trace_header header = {0};
    struct stat status;

    if (strcmp(tracing->settings.output, "-") != 0 && fstat(tracing->output, &status) == 0 &&
        S_ISREG(status.st_mode) && ftruncate(tracing->output, 0))
        return -errno;

    describe(tracing, first, &header);
    return trace_writer_create(tracing->output, &header, &tracing->writer);
}

/* Returns how many values there are. */
static size_t work_out_values(const struct event_set *events, struct cursor data, double *values)
{
    struct task_counts counts = {0};

    cursor_read(&data, counts.events, events->count * sizeof(*counts.events));
    for (size_t i = 0; i < events->count; i++)
        values[i] = event_count_estimate(counts.events[i]);
    for (size_t i = 0; i < events->derived_count; i++)
        values[events->count + i] = event_set_derive(events, i, &counts);
    return events->count + events->derived_count;
}

/* An event's values may take more room than its counts did. */
static const struct trace_chunk *convert(struct tracing *tracing, const struct trace_chunk *chunk)
{
    const struct event_set *events = &tracing->settings.session.capture.events;
    double values[EVENT_LIMIT + DERIVED_LIMIT];
    struct trace_overflow overflow = {0};

    if (events->count == 0)
        return chunk;

    trace_chunk_clear(&tracing->converted);
    vector_for_each(&chunk->events, event) {
        struct cursor data = trace_chunk_data(chunk, event);

        if (event->kind == TRACE_COUNTERS)
            data = cursor_over(values, work_out_values(events, data, values) * sizeof(*values));
        trace_chunk_offer(&tracing->converted, &overflow, event, data.next, data.left);
    }

    if (overflow.count > 0) {
        trace_chunk_mark(&tracing->converted, overflow, loss_text(LOSS_PROFILE_FULL));
        trace_chunk_sort(&tracing->converted);
    }
    return &tracing->converted;
}

static void receive(void *context, const struct capture_slice *slice)
{
    struct tracing *tracing = context;
    if (tracing->error)
        return;

    const struct trace_chunk *chunk = convert(tracing, slice->timeline);
    tracing->error = tracing->writer ? 0 : begin_file(tracing, slice);
    if (!tracing->error)
        tracing->error =
            trace_writer_add(tracing->writer, slice->begin, slice->end, chunk, slice->profile);
    if (tracing->error)
        return;

    vector_for_each(&chunk->events, event) {
        tracing->event_count += event->kind != TRACE_LOST;
        tracing->lost_count += event->kind == TRACE_LOST ? event->value : 0;
    }
    tracing->duration += slice->end - slice->begin;
    profile_summarize(slice->profile, 0, &tracing->stacks);
    naming_summarize(slice->profile, 0, &tracing->stacks.naming);
    gpu_target_note(&tracing->gpu_processes, &slice->status);
    log_status("%" PRIu64 " s, %" PRIu64 " events ", (uint64_t)(tracing->duration / SECOND),
               tracing->event_count);
}

static bool finish(void *context, struct recording *recording)
{
    struct tracing *tracing = context;
    const char *path = tracing->settings.output;
    AUTO_BUFFER struct buffer stacks = {0};

    profile_summary_describe(&tracing->stacks, &stacks);
    log_message("traced %s: %" PRIu64 " events, %" PRIu64 " lost",
                units_format_duration(tracing->duration).text, tracing->event_count,
                tracing->lost_count);
    log_message("stacks: %s", buffer_text(&stacks));
    if (tracing->gpu_processes.count > 0)
        gpu_target_report(&tracing->gpu_processes);

    /* Without its end, a file says that it was cut short. */
    if (!tracing->error && tracing->writer && recording->end != RECORDING_COLLECTOR_GONE)
        tracing->error = trace_writer_finish(tracing->writer);
    if (!tracing->error && close(TAKE_DESCRIPTOR(tracing->output)))
        tracing->error = -errno;
    if (tracing->error)
        return log_error(false, "cannot write %s: %s; the file contains the first %s", path,
                         strerror(-tracing->error), units_format_duration(tracing->duration).text);

    if (tracing->writer && strcmp(path, "-") != 0)
        log_message("wrote %s, %" PRIu64 " bytes", path, trace_writer_size(tracing->writer));
    return tracing->writer != NULL;
}

int trace_record_main(int count, char **arguments)
{
    struct tracing tracing = {.output = -1};
    struct session_client client = {&tracing, prepare, receive, finish, &tracing.error};
    enum exit_status refusal;
    int status = trace_record_settings_parse(&tracing.settings, count, arguments, &refusal)
                     ? session_run(&tracing.settings.session, &client)
                     : (int)refusal;

    if (tracing.has_created_output && !tracing.writer)
        unlink(tracing.settings.output);
    trace_writer_destroy(tracing.writer);
    cleanup_descriptor(&tracing.output);
    trace_chunk_deinit(&tracing.converted);
    vector_deinit(&tracing.gpu_processes);
    capture_settings_deinit(&tracing.settings.session.capture);
    return status;
}
