#include "tests/fuzz/support/traces.h"

#include <zlib.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/trace/arguments.h"
#include "lib/trace/file/records.h"
#include "lib/trace/file/writer.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/profiles.h"

#define ORIGIN SECOND

/* A zstd frame with a window of 16 KiB. Its blocks are stored ones, which are quick to make. */
static const char frame_header[] = {0x28, (char)0xb5, 0x2f, (char)0xfd, 0, 4 << 3};

static void append_record(struct buffer *file, uint8_t type, struct cursor body)
{
    uint32_t size = (uint32_t)body.left;
    uint32_t sum = (uint32_t)crc32(crc32(0, &type, 1), body.next, size);
    uint32_t block_header = (TRACE_RECORD_PREFIX_SIZE + size) << 3;

    buffer_append(file, &block_header, 3);
    buffer_append_value(file, type);
    buffer_append_value(file, size);
    buffer_append_value(file, sum);
    buffer_append(file, body.next, size);
}

int fuzz_trace_file(struct cursor input)
{
    AUTO_BUFFER struct buffer file = {0};
    uint32_t version = TRACE_VERSION;

    if (input.left > 0 && input.next[0] == (uint8_t)TRACE_SIGNATURE[0])
        return fuzz_file(input);

    buffer_append(&file, TRACE_SIGNATURE, TRACE_SIGNATURE_SIZE);
    buffer_append_value(&file, version);
    buffer_append_value(&file, frame_header);
    while (input.left > 0) {
        uint8_t type = cursor_u8(&input);
        AUTO_PART struct cursor body = fuzz_take_part(&input);

        append_record(&file, type, body);
    }
    return fuzz_file(fuzz_bytes_of(&file));
}

static void append_data(struct buffer *data, uint16_t kind)
{
    if (kind == TRACE_COUNTERS) {
        buffer_append_value(data, (double){2.5});
    } else if (kind == TRACE_GPU_WORK) {
        buffer_append_value(data, (struct trace_gpu_place){ORIGIN});
    } else if (kind >= TRACE_PROBE && kind <= TRACE_SPAN_END) {
        trace_argument_append(data, &(struct trace_argument){TRACE_ARGUMENT_SIGNED, "a", 1});
        trace_argument_append(data, &(struct trace_argument){TRACE_ARGUMENT_STRING, "b", 0, "c"});
    } else if (kind == TRACE_NAME || kind == TRACE_EXEC || kind >= TRACE_HARD_INTERRUPT) {
        buffer_append(data, "t\0p", sizeof("t\0p"));
    }
}

/* Two threads of process 7. */
static void add_events(struct trace_chunk *chunk)
{
    static const struct trace_event events[] = {
        {.kind = TRACE_NAME, .tid = 7},
        {.kind = TRACE_SWITCH_IN, .tid = 7},
        {.kind = TRACE_EXEC, .tid = 7, .link = 7},
        {.kind = TRACE_FORK, .tid = 8, .link = 7ULL << 32 | 7},
        {.kind = TRACE_SPAN_BEGIN, .tid = 7, .duration = 1},
        {.kind = TRACE_SAMPLE, .tid = 7, .total = 1, .value = 9},
        {.kind = TRACE_GPU_LAUNCH, .tid = 7, .link = 1, .cpu = TRACE_NO_CPU},
        {.kind = TRACE_SWITCH_OUT, .tid = 7, .detail = TRACE_REASON_SLEEP},
        {.kind = TRACE_COUNTERS, .tid = 7, .duration = 6},
        {.kind = TRACE_SWITCH_IN, .tid = 8, .cpu = 1},
        {.kind = TRACE_GPU_WORK, .tid = 7, .link = 1, .duration = 2, .total = 1, .value = 2},
        {.kind = TRACE_SOFT_INTERRUPT, .tid = 8, .duration = 3},
        {.kind = TRACE_HARD_INTERRUPT, .tid = 8, .duration = 1},
        {.kind = TRACE_QUEUED_WORK, .tid = 8, .duration = 1},
        {.kind = TRACE_PROBE, .tid = 8, .total = 1, .value = 1},
        {.kind = TRACE_SPAN_BEGIN, .tid = 8, .link = 5},
        {.kind = TRACE_WAKEUP, .tid = 7, .link = 7ULL << 32 | 8},
        {.kind = TRACE_SWITCH_IN, .tid = 7},
        {.kind = TRACE_WAIT, .tid = 7, .duration = 9, .total = 2, .value = 9},
        {.kind = TRACE_SPAN_END, .tid = 7, .duration = 1},
        {.kind = TRACE_LOST, .tid = 8, .duration = 1, .value = 1},
        {.kind = TRACE_EXIT, .tid = 8},
        {.kind = TRACE_SWITCH_OUT, .tid = 8, .detail = TRACE_REASON_EXIT, .cpu = 1},
    };

    for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
        struct trace_event event = events[i];
        AUTO_BUFFER struct buffer data = {0};

        event.time = ORIGIN + i;
        event.pid = 7;
        append_data(&data, event.kind);
        REQUIRE(trace_chunk_add(chunk, event, data.items, data.count));
    }
}

static void write_example(int file)
{
    struct trace_label label = {"k", "v"};
    struct trace_probe probe = {"uspan:f", "f {a} {{", ""};
    char *counter = "n";
    struct trace_header header = {
        ORIGIN, 1000 * SECOND, "h", "6.1", "1", {&label, 1}, {&counter, 1}, {&probe, 1},
    };
    AUTO_PROFILE struct profile *profile = fuzz_example_profile();
    struct trace_chunk chunk = {0};
    struct trace_writer *writer = NULL;

    add_events(&chunk);
    REQUIRE(trace_writer_create(file, &header, &writer) == 0);
    REQUIRE(trace_writer_add(writer, ORIGIN, ORIGIN + 100, &chunk, profile) == 0);
    REQUIRE(trace_writer_finish(writer) == 0);
    trace_writer_destroy(writer);
    trace_chunk_deinit(&chunk);
}

void fuzz_seed_traces(void)
{
    AUTO_CLOSE int file = fuzz_file(cursor_over(NULL, 0));
    AUTO_BUFFER struct buffer seed = {0};
    struct trace_records records;
    struct cursor body;
    uint32_t version;

    write_example(file);
    REQUIRE(lseek(file, 0, SEEK_SET) == 0 && file_read_all(file, UINT16_MAX, &seed) == 0);
    fuzz_seed(seed.items, seed.count);

    seed.count = 0;
    REQUIRE(lseek(file, 0, SEEK_SET) == 0 && trace_records_init(&records, file, &version) == 0);
    for (uint8_t type; trace_records_next(&records, &type, &body) == 0;) {
        buffer_append_value(&seed, type);
        fuzz_append_part(&seed, body.next, body.left);
    }
    trace_records_deinit(&records);
    fuzz_seed(seed.items, seed.count);
}
