/* All that is made from a trace. Whatever its events say, each output must be well formed. */
#include <jansson.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/format/encoding/protobuf.h"
#include "lib/trace/analysis/info.h"
#include "lib/trace/analysis/span_table.h"
#include "lib/trace/export/export.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/profiles.h"
#include "tests/fuzz/support/traces.h"

#define OUTPUT_SIZE_LIMIT (64U << 20)
#define PERFETTO_PACKET_FIELD 1

static void check_json_lines(struct cursor text)
{
    while (text.left > 0) {
        const uint8_t *end = memchr(text.next, '\n', text.left);

        REQUIRE(end);
        struct cursor line = cursor_split(&text, (size_t)(end + 1 - text.next));
        json_auto_t *object =
            json_loadb((const char *)line.next, line.left, JSON_DECODE_INT_AS_REAL, NULL);
        REQUIRE(json_is_object(object));
    }
}

/* Only a range that lies outside the trace may be refused. */
static bool has_failed(const struct trace_export *job, int error)
{
    REQUIRE(!error || job->selection->to != FOREVER);
    return error;
}

static void export_to(struct buffer *output, struct trace_export *job,
                      int (*write_to)(struct trace_export *job, struct trace_sink *sink))
{
    AUTO_CLOSE int file = fuzz_file(cursor_over(NULL, 0));
    CLEANUP(trace_sink_deinit) struct trace_sink sink = {"the output", {dup(file)}};

    if (has_failed(job, write_to(job, &sink)))
        return;

    REQUIRE(trace_sink_commit(&sink) == 0);
    REQUIRE(lseek(file, 0, SEEK_SET) == 0 && file_read_all(file, OUTPUT_SIZE_LIMIT, output) == 0);
}

static void check_lines(struct trace_export *job)
{
    AUTO_BUFFER struct buffer output = {0};

    export_to(&output, job, trace_export_lines);
    check_json_lines(fuzz_bytes_of(&output));
}

static void check_perfetto(struct trace_export *job)
{
    AUTO_BUFFER struct buffer output = {0};

    export_to(&output, job, trace_export_perfetto);
    struct cursor packets = fuzz_bytes_of(&output);
    for (struct protobuf_field field; protobuf_next(&packets, &field);)
        REQUIRE(field.number == PERFETTO_PACKET_FIELD);
    REQUIRE(!packets.failed);
}

static void check_profile(struct trace_export *job)
{
    AUTO_PROFILE struct profile *profile = NULL;

    if (trace_export_profile(job, NULL, &profile))
        return;

    fuzz_check_profile(profile);
    REQUIRE(profile->streams.count == 2);
}

static void check_info(struct trace_export *job)
{
    AUTO_BUFFER struct buffer output = {0};
    bool as_json = job->selection->from == 0;

    REQUIRE(trace_info_describe(job->reader, as_json, &output) == 0);
    REQUIRE(!strchr(buffer_text(&output), '\033'));
    if (as_json)
        check_json_lines(fuzz_bytes_of(&output));
}

static void check_spans(struct trace_export *job)
{
    CLEANUP(span_table_deinit) struct span_table table = {0};
    struct span_query query = {job->selection, .top = 3};
    AUTO_FREE char *text = NULL;
    size_t size = 0;

    if (has_failed(job, span_table_init(&table, job->reader, &query)))
        return;

    REQUIRE(table.passed == table.taken && table.rows.count == MINIMUM(table.passed, query.top));
    if (table.rows.count == 0)
        return;

    AUTO_FCLOSE FILE *output = open_memstream(&text, &size);
    span_table_print_json(&table, output);
    fflush(output);
    check_json_lines(cursor_over(text, size));

    span_table_print(&table, output);
    fflush(output);
    REQUIRE(!strchr(text, '\033'));
}

void fuzz_one(struct cursor input)
{
    static void (*const checks[])(struct trace_export * job) = {
        check_lines, check_perfetto, check_profile, check_info, check_spans,
    };
    uint32_t tid = 7;
    struct trace_selection whole = {0, FOREVER};
    struct trace_selection part = {SECOND + 5, SECOND + 18, .tids = {&tid, 1}};
    bool is_whole = hash_bytes(input.next, input.left) % 2;
    AUTO_CLOSE int file = fuzz_trace_file(input);

    for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
        AUTO_TRACE_READER struct trace_reader *reader = NULL;

        if (lseek(file, 0, SEEK_SET) || trace_reader_create(file, &reader))
            return;
        checks[i](&(struct trace_export){reader, is_whole ? &whole : &part});
    }
}

void fuzz_make_seeds(void)
{
    fuzz_seed_traces();
}
