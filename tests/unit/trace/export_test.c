#include "tests/unit/support/test.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/format/encoding/protobuf.h"
#include "lib/trace/analysis/info.h"
#include "lib/trace/analysis/span_table.h"
#include "lib/trace/arguments.h"
#include "lib/trace/export/export.h"
#include "lib/trace/export/sorter.h"
#include "lib/trace/file/writer.h"
#include "tests/unit/support/profiles.h"

#define ORIGIN (1000 * SECOND)
#define CHUNK_COUNT 8
#define CHUNK_LENGTH SECOND

/* A sink whose bytes end up in memory. */
struct capture {
    struct trace_sink sink;
    struct buffer bytes;
};

static void begin_capture(struct capture *capture)
{
    *capture = (struct capture){{"memory", {memfd_create("output", MFD_CLOEXEC)}}};
}

static void end_capture(struct capture *capture)
{
    AUTO_CLOSE int descriptor = fcntl(capture->sink.file.descriptor, F_DUPFD_CLOEXEC, 0);

    assert_int_equal(trace_sink_commit(&capture->sink), 0);
    trace_sink_deinit(&capture->sink);
    lseek(descriptor, 0, SEEK_SET);
    assert_int_equal(file_read_all(descriptor, SIZE_MAX, &capture->bytes), 0);
}

struct run_counts {
    size_t written;
    size_t merged_at_once;
};

/* Some of the pieces come very late, so the runs overlap. */
static struct run_counts sort_pieces(size_t run_size)
{
    struct trace_sorter sorter = {run_size};
    struct capture capture;
    uint64_t count = 60000;
    uint64_t seed = 1;

    for (uint64_t i = 0; i < count; i++) {
        uint64_t lateness = random_below(&seed, 100) ? 0 : random_below(&seed, (uint32_t)i + 1);
        struct sorter_key key = {(i - lateness) / 4, count - i};
        uint32_t padding = random_below(&seed, 5000) ? random_below(&seed, 500) : 100000;
        char *piece = trace_sorter_add(&sorter, key, sizeof(key) + sizeof(padding) + padding);

        memcpy(piece, &key, sizeof(key));
        memcpy(piece + sizeof(key), &padding, sizeof(padding));
        memset(piece + sizeof(key) + sizeof(padding), 'x', padding);
    }

    struct run_counts runs = {sorter.runs.count};
    begin_capture(&capture);
    assert_int_equal(trace_sorter_drain(&sorter, &capture.sink), 0);
    end_capture(&capture);
    runs.merged_at_once = sorter.runs.count;

    struct cursor pieces = cursor_over(capture.bytes.items, capture.bytes.count);
    for (struct sorter_key last = {0}; pieces.left > 0; count--) {
        struct sorter_key key = cursor_value(&pieces, struct sorter_key);

        assert_non_null(cursor_take(&pieces, cursor_u32(&pieces)));
        assert_true(key.time > last.time || (key.time == last.time && key.order > last.order));
        last = key;
    }
    assert_int_equal(count, 0);
    trace_sorter_deinit(&sorter);
    vector_deinit(&capture.bytes);
    return runs;
}

TEST(the_sorter_orders_more_than_it_can_hold)
{
    assert_true(sort_pieces(0).written > 2);
}

TEST(the_sorter_merges_a_bounded_number_of_runs_at_once)
{
    struct run_counts runs = sort_pieces(65536);

    /* So many that some runs are combined twice. */
    assert_true(runs.written > runs.merged_at_once * runs.merged_at_once);
}

static void add_random_event(struct trace_chunk *chunk, uint64_t begin, uint64_t *seed)
{
    AUTO_BUFFER struct buffer data = {0};
    struct trace_event event = {
        .time = begin - CHUNK_LENGTH / 10 + random_below(seed, CHUNK_LENGTH),
        .duration = random_below(seed, random_below(seed, 2) ? 3 : CHUNK_LENGTH / 20),
        .value = random_below(seed, 100),
        .link =
            random_below(seed, 2) ? 0 : trace_link(random_below(seed, 3), random_below(seed, 5)),
        .tid = random_below(seed, 5),
        .total = random_below(seed, 3),
        .cpu = random_below(seed, 3) ? (uint16_t)random_below(seed, 2) : TRACE_NO_CPU,
        .kind = (uint16_t)random_below(seed, TRACE_KIND_COUNT),
    };

    event.pid = random_below(seed, 50) ? 1 + event.tid / 3 : random_below(seed, 3);
    event.detail = random_below(seed, event.kind >= TRACE_PROBE ? 3 : TRACE_REASON_COUNT + 1);
    if (event.kind == TRACE_GPU_WORK) {
        struct trace_gpu_place place = {event.time - 500 + random_below(seed, 1000)};

        buffer_append_value(&data, place);
    }
    trace_argument_append(&data, &(struct trace_argument){random_below(seed, 6), "id", 7, "\xff"});
    trace_chunk_add(chunk, event, data.items, data.count - random_below(seed, 8) / 7);
}

/* No recording is like this: ids are reused at random, and ends and switches go missing. */
static int write_nonsense(uint64_t seed)
{
    int descriptor = memfd_create("trace", MFD_CLOEXEC);
    struct trace_probe probes[] = {{"a", "{id}", ""}, {"b", "{", ""}, {"c", "{x}}", "track"}};
    char *counter = "cycles";
    struct trace_header header = {ORIGIN, 5, "", "", "", .counters = {&counter, 1}, {probes, 3}};
    AUTO_PROFILE struct profile *profile = test_profile_create();
    struct trace_chunk chunk = {0};
    struct trace_writer *writer;

    test_profile_add(profile, "server", 1, "main>serve", 4000);
    test_profile_add(profile, "server", 2, "main>wait", 5);
    assert_int_equal(trace_writer_create(descriptor, &header, &writer), 0);
    for (uint64_t begin = ORIGIN; begin < ORIGIN + CHUNK_COUNT * CHUNK_LENGTH;
         begin += CHUNK_LENGTH) {
        trace_chunk_clear(&chunk);
        for (size_t i = 0; i < 400; i++)
            add_random_event(&chunk, begin, &seed);
        trace_chunk_sort(&chunk);
        assert_int_equal(trace_writer_add(writer, begin, begin + CHUNK_LENGTH, &chunk, profile), 0);
    }

    assert_int_equal(trace_writer_finish(writer), 0);
    trace_writer_destroy(writer);
    trace_chunk_deinit(&chunk);
    return descriptor;
}

static struct trace_reader *reopen(int descriptor, struct trace_reader **reader)
{
    trace_reader_destroy(*reader);
    lseek(descriptor, 0, SEEK_SET);
    assert_int_equal(trace_reader_create(descriptor, reader), 0);
    return *reader;
}

static void check_spans(struct trace_reader *reader, const struct trace_selection *selection)
{
    struct span_query query = {selection};
    struct span_table table;

    assert_int_equal(span_table_init(&table, reader, &query), 0);
    assert_true(table.rows.count > 0);
    vector_for_each(&table.rows, row) {
        uint64_t left = (*row)->interval.end - (*row)->interval.begin;

        for (size_t state = 0; state < TRACE_STATE_COUNT; state++) {
            assert_true((*row)->spent[state] <= left);
            left -= (*row)->spent[state];
        }
        assert_int_equal(left, 0);
    }
    span_table_deinit(&table);
}

/* Every event is on a declared track and within the range, and every end has a beginning. */
static void check_packets(struct cursor file, const struct trace_selection *selection)
{
    enum {
        UUID = 1,
        TIME = 8,
        TYPE = 9,
        EVENT = 11,
        TRACK = 11,
        DESCRIPTOR = 60
    };
    static int depths[1 << 16];
    uint64_t time = selection->from;
    int64_t open = 0;

    memset(depths, 0, sizeof(depths));
    for (struct protobuf_field packet, field; protobuf_next(&file, &packet);) {
        while (protobuf_next(&packet.bytes, &field)) {
            uint64_t values[TRACK + 1];

            protobuf_read_values(field.bytes, values, ARRAY_SIZE(values));
            if (field.number == TIME) {
                assert_in_range(field.value, time, selection->to);
                time = field.value;
            } else if (field.number == DESCRIPTOR) {
                assert_int_equal(depths[values[UUID]]++, 0);
            } else if (field.number == EVENT) {
                int step = (values[TYPE] == 1) - (values[TYPE] == 2);

                assert_true(depths[values[TRACK]] > (step < 0));
                depths[values[TRACK]] += step;
                open += step;
            }
        }
    }
    assert_true(!file.failed && open == 0 && time > ORIGIN);
}

static uint64_t export_value(struct trace_reader *reader, uint64_t from, uint64_t to)
{
    struct trace_selection selection = {from, to};
    struct trace_export job = {reader, &selection};
    AUTO_PROFILE struct profile *profile = NULL;

    assert_int_equal(trace_export_profile(&job, NULL, &profile), 0);
    return test_profile_total(profile);
}

TEST(events_that_make_no_sense_still_give_sound_output)
{
    for (uint64_t seed = 0; seed < 6; seed++) {
        AUTO_CLOSE int file = write_nonsense(seed);
        AUTO_TRACE_READER struct trace_reader *reader = NULL;
        struct trace_selection selection = {0, FOREVER};
        struct capture capture;

        if (seed % 2)
            selection = (struct trace_selection){ORIGIN + SECOND / 2, ORIGIN + 5 * SECOND};
        check_spans(reopen(file, &reader), &selection);
        assert_int_equal(export_value(reopen(file, &reader), 0, FOREVER), CHUNK_COUNT * 4005);

        begin_capture(&capture);
        struct trace_export job = {reopen(file, &reader), &selection};
        assert_int_equal(trace_export_perfetto(&job, &capture.sink), 0);
        end_capture(&capture);
        check_packets(cursor_over(capture.bytes.items, capture.bytes.count), &selection);
        vector_deinit(&capture.bytes);

        begin_capture(&capture);
        job.reader = reopen(file, &reader);
        assert_int_equal(trace_export_lines(&job, &capture.sink), 0);
        end_capture(&capture);
        assert_int_equal(trace_info_describe(reopen(file, &reader), seed % 2, &capture.bytes), 0);
        assert_non_null(
            strstr(buffer_text(&capture.bytes), seed % 2 ? "\"events\":3200" : " 3200\n"));
        vector_deinit(&capture.bytes);
    }
}

RUN_TESTS(CASE(the_sorter_orders_more_than_it_can_hold),
          CASE(the_sorter_merges_a_bounded_number_of_runs_at_once),
          CASE(events_that_make_no_sense_still_give_sound_output))
