#include "lib/trace/analysis/info.h"

#include <inttypes.h>

#include "lib/format/common/amount.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/summary.h"
#include "lib/trace/analysis/walk.h"
#include "lib/trace/json_line.h"
#include "lib/trace/wording.h"

/* Of reasons for losses, and of streams. Later ones are counted together, or left out. */
#define LIST_LIMIT 1024

struct trace_contents {
    struct trace_walk walk;
    uint64_t events;
    uint64_t by_kind[TRACE_KIND_COUNT];
    uint64_t *by_probe;
    uint64_t threads;
    uint64_t processes;
    uint64_t spans;
    uint64_t unfinished_spans;
    uint64_t lost_events;
    struct string_table reasons;
    uint64_t lost_by_reason[LIST_LIMIT];
    /* Its totals have no stacks or labels, so there is one for each stream and loss. */
    struct profile *outline;
};

static void count_totals(void *context, const struct trace_stretch *stretch)
{
    struct trace_contents *contents = context;
    if (contents->outline->streams.count > LIST_LIMIT)
        return;

    AUTO_FREE uint32_t *streams = profile_copy_outline(contents->outline, stretch->profile);
    profile_for_each(&stretch->profile->totals, total)
        profile_add_total(contents->outline,
                          (struct profile_total){streams[total->stream], 0, 0, total->loss,
                                                 total->count, total->value});
}

static void count_event(void *context, const struct trace_event *event, struct trace_thread *thread)
{
    struct trace_contents *contents = context;

    (void)thread;
    contents->events++;
    contents->by_kind[event->kind]++;
    if (event->kind == TRACE_PROBE || event->kind == TRACE_SPAN_BEGIN)
        contents->by_probe[event->detail]++;
    if (event->kind != TRACE_LOST)
        return;

    struct cursor data = trace_chunk_data(&contents->walk.stretch->chunk, event);
    const char *reason = cursor_string(&data);
    if (!*reason || contents->reasons.offsets.count + 1 >= LIST_LIMIT)
        reason = "other";
    contents->lost_by_reason[string_table_intern(&contents->reasons, reason)] += event->value;
    contents->lost_events += event->value;
}

static void count_span(void *context, struct trace_span *span, struct trace_thread *thread)
{
    struct trace_contents *contents = context;

    (void)thread;
    *(span->is_finished ? &contents->spans : &contents->unfinished_spans) += 1;
}

static void count_thread(void *context, struct trace_thread *thread)
{
    (void)thread;
    ((struct trace_contents *)context)->threads++;
}

static void count_process(void *context, struct trace_process *process)
{
    (void)process;
    ((struct trace_contents *)context)->processes++;
}

static const char *name_ending(enum trace_ending ending)
{
    return ending == TRACE_ENDING_WHOLE ? "whole" : ending == TRACE_ENDING_CUT ? "cut" : "damaged";
}

void trace_info_append_header(const struct trace_reader *reader, struct buffer *line)
{
    const struct trace_header *header = trace_reader_header(reader);
    const struct trace_progress *progress = trace_reader_progress(reader);

    json_line_unsigned(line, "version", progress->version);
    json_line_text(line, "utc", trace_format_utc(header->unix_origin).text);
    json_line_unsigned(line, "unix_ns", header->unix_origin);
    json_line_unsigned(line, "monotonic_ns", header->origin);
    json_line_unsigned(line, "duration_ns", progress->end - header->origin);
    json_line_text(line, "ending", name_ending(progress->ending));
    json_line_text(line, "host", header->host);
    json_line_text(line, "kernel", header->kernel);
    json_line_text(line, "smolder", header->version);

    json_line_raw(line, "labels", "{");
    vector_for_each(&header->labels, label)
        json_line_text(line, label->key, label->value);
    vector_push(line, '}');

    json_line_raw(line, "counters", "[");
    vector_for_each(&header->counters, name)
        json_line_text(line, NULL, *name);
    vector_push(line, ']');

    json_line_raw(line, "probes", "[");
    vector_for_each(&header->probes, probe) {
        json_line_raw(line, NULL, "{");
        json_line_text(line, "definition", probe->definition);
        json_line_text(line, "name", probe->name);
        json_line_text(line, "track", probe->track);
        vector_push(line, '}');
    }
    vector_push(line, ']');
}

static void write_json(const struct trace_contents *contents, struct buffer *line)
{
    struct profile_summary summary = {0};

    vector_push(line, '{');
    trace_info_append_header(contents->walk.reader, line);
    json_line_unsigned(line, "bytes", trace_reader_progress(contents->walk.reader)->size);
    json_line_unsigned(line, "processes", contents->processes);
    json_line_unsigned(line, "threads", contents->threads);
    json_line_unsigned(line, "spans", contents->spans);
    json_line_unsigned(line, "unfinished_spans", contents->unfinished_spans);
    json_line_unsigned(line, "events", contents->events);
    json_line_raw(line, "kinds", "{");
    for (enum trace_kind kind = 0; kind < TRACE_KIND_COUNT; kind++)
        json_line_unsigned(line, trace_kind_name(kind), contents->by_kind[kind]);
    vector_push(line, '}');

    json_line_unsigned(line, "lost_events", contents->lost_events);
    json_line_raw(line, "losses", "{");
    for (uint32_t i = 1; i < contents->reasons.offsets.count; i++)
        json_line_unsigned(line, string_table_get(&contents->reasons, i),
                           contents->lost_by_reason[i]);
    vector_push(line, '}');

    profile_summarize(contents->outline, 0, &summary);
    json_line_raw(line, "profile_losses", "{");
    for (enum loss_reason reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++) {
        if (summary.by_reason[reason] > 0)
            json_line_unsigned(line, loss_marker(reason).text, summary.by_reason[reason]);
    }
    buffer_append_text(line, "}}\n");
}

/* Takes over the text. */
static void put_line(struct buffer *output, const char *heading, char *text)
{
    buffer_format(output, "%-10s", heading);
    buffer_append_printable(output, text);
    vector_push(output, '\n');
    free(text);
}

static void write_header(const struct trace_contents *contents, struct buffer *output)
{
    const struct trace_header *header = trace_reader_header(contents->walk.reader);
    const struct trace_progress *progress = trace_reader_progress(contents->walk.reader);

    put_line(output, "start", memory_copy_string(trace_format_utc(header->unix_origin).text));
    put_line(output, "duration",
             memory_copy_string(units_format_duration(progress->end - header->origin).text));
    put_line(output, "host", memory_format("%s, Linux %s", header->host, header->kernel));
    put_line(output, "file",
             memory_format("%s, %s, format %u, by smolder %s",
                           progress->ending == TRACE_ENDING_CUT ? "cut short"
                                                                : name_ending(progress->ending),
                           amount_format((double)progress->size, PROFILE_UNIT_BYTES).text,
                           progress->version, header->version));

    vector_for_each(&header->labels, label)
        put_line(output, "label", memory_format("%s=%s", label->key, label->value));
    vector_for_each(&header->counters, name)
        put_line(output, "counter", memory_copy_string(*name));
    for (size_t i = 0; i < header->probes.count; i++)
        put_line(output, "probe",
                 memory_format("%s: %" PRIu64 " hit%s", header->probes.items[i].definition,
                               contents->by_probe[i], contents->by_probe[i] == 1 ? "" : "s"));
}

static void write_profiles(const struct profile *outline, struct buffer *output)
{
    for (uint32_t i = 1; i < outline->streams.count; i++) {
        const struct profile_stream *stream = &outline->streams.items[i];
        const char *unit = profile_string(outline, stream->unit);
        struct profile_summary summary = {0};
        AUTO_BUFFER struct buffer text = {0};

        profile_summarize(outline, i, &summary);
        for (enum loss_reason reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++)
            summary.by_reason[reason] -= outline->incidents[reason];
        if (summary.samples == 0 && summary.value == 0)
            continue;

        buffer_format(&text, "%s: ", profile_string(outline, stream->type));
        if (!summary.is_memory)
            buffer_format(&text, "%s in ", amount_format((double)summary.value, unit).text);
        profile_summary_describe(&summary, &text);
        put_line(output, "profile", memory_copy_string(buffer_text(&text)));
    }

    for (enum loss_reason reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++) {
        if (outline->incidents[reason] > 0)
            put_line(
                output, "incident",
                memory_format("%" PRIu64 " (%s)", outline->incidents[reason], loss_text(reason)));
    }
}

static void write_text(const struct trace_contents *contents, struct buffer *output)
{
    write_header(contents, output);
    write_profiles(contents->outline, output);
    put_line(output, "processes", memory_format("%" PRIu64, contents->processes));
    put_line(output, "threads", memory_format("%" PRIu64, contents->threads));
    if (contents->spans + contents->unfinished_spans > 0)
        put_line(output, "spans",
                 memory_format("%" PRIu64 ", and %" PRIu64 " unfinished", contents->spans,
                               contents->unfinished_spans));

    put_line(output, "events", memory_format("%" PRIu64, contents->events));
    for (enum trace_kind kind = 0; kind < TRACE_KIND_COUNT; kind++) {
        if (contents->by_kind[kind] > 0)
            buffer_format(output, "  %-16s%12" PRIu64 "\n",
                          kind == TRACE_LOST ? "marks of losses" : trace_kind_name(kind),
                          contents->by_kind[kind]);
    }

    put_line(output, "lost", memory_format("%" PRIu64 " events", contents->lost_events));
    for (uint32_t i = 1; i < contents->reasons.offsets.count; i++)
        put_line(output, "",
                 memory_format("%" PRIu64 " (%s)", contents->lost_by_reason[i],
                               string_table_get(&contents->reasons, i)));
}

int trace_info_describe(struct trace_reader *reader, bool as_json, struct buffer *output)
{
    AUTO_FREE uint64_t *by_probe =
        NEW_ARRAY(uint64_t, trace_reader_header(reader)->probes.count + 1);
    AUTO_PROFILE struct profile *outline = profile_create();
    struct trace_contents contents = {.by_probe = by_probe, .outline = outline};

    contents.walk = (struct trace_walk){
        reader,
        {&contents, count_totals, count_event, .span_closed = count_span,
         .thread_gone = count_thread, .process_gone = count_process},
    };
    string_table_init(&contents.reasons);

    int error = trace_walk_run(&contents.walk);
    if (!error)
        (as_json ? write_json : write_text)(&contents, output);
    string_table_deinit(&contents.reasons);
    return error;
}
