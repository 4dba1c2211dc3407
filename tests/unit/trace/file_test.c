#include "tests/unit/support/test.h"

#include <sys/mman.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/trace/file/event_codec.h"
#include "lib/trace/file/layout.h"
#include "lib/trace/file/profile_codec.h"
#include "lib/trace/file/reader.h"
#include "lib/trace/file/writer.h"
#include "tests/unit/support/profiles.h"

#define CHUNK_COUNT 3
#define ORIGIN (1000 * SECOND)
#define CHUNK_LENGTH (250 * MILLISECOND)

struct sample_file {
    struct trace_stretch stretches[CHUNK_COUNT];
    /* The file's size after its header, and after each chunk. */
    uint64_t sizes[CHUNK_COUNT + 1];
    struct buffer bytes;
};

static uint64_t random_number(uint64_t *seed)
{
    uint64_t number = (uint64_t)random_below(seed, INT32_MAX) << 33 | random_below(seed, INT32_MAX);

    return random_below(seed, 2) ? number >> random_below(seed, 64) : 0;
}

static void fill_stretch(struct trace_stretch *stretch, size_t place, size_t count, uint64_t *seed)
{
    stretch->begin = ORIGIN + place * CHUNK_LENGTH;
    stretch->end = stretch->begin + CHUNK_LENGTH;
    stretch->profile = test_profile_create();
    test_profile_add(stretch->profile, "server", 7, "main>serve>parse", 1000 + place);
    test_profile_add(stretch->profile, "server", 7, "main>wait", 5);
    profile_add_lost(stretch->profile, (struct profile_total){1, .value = 9}, LOSS_RING_FULL);
    stretch->profile->incidents[LOSS_THROTTLED] = place + 1;

    for (size_t i = 0; i < count; i++) {
        uint64_t data = random_number(seed);
        struct trace_event event = {
            .time = stretch->begin - 1000 + random_below(seed, CHUNK_LENGTH),
            .duration = random_number(seed) % TRACE_TIME_LIMIT,
            .value = random_number(seed),
            .link = random_number(seed),
            .pid = (uint32_t)random_number(seed),
            .tid = random_below(seed, 3),
            .total = random_below(seed, 4),
            .cpu = random_below(seed, 2) ? TRACE_NO_CPU : 1,
            .kind = (uint16_t)random_below(seed, TRACE_KIND_COUNT),
        };

        event.time = i == 0 ? stretch->begin - 1000 : event.time;
        trace_chunk_add(&stretch->chunk, event, &data, random_below(seed, sizeof(data) + 1));
    }
    trace_chunk_sort(&stretch->chunk);
}

static void write_sample(struct sample_file *file)
{
    AUTO_CLOSE int descriptor = memfd_create("trace", MFD_CLOEXEC);
    struct trace_label label = {"build", "42"};
    struct trace_probe probe = {"uspan:serve", "serve {id}", "requests"};
    char *counter = "cycles";
    struct trace_header header = {
        ORIGIN, 5, "host", "6.1", "0.1", {&label, 1}, {&counter, 1}, {&probe, 1},
    };
    struct trace_writer *writer;

    assert_int_equal(trace_writer_create(descriptor, &header, &writer), 0);
    file->sizes[0] = trace_writer_size(writer);
    for (size_t i = 0; i < CHUNK_COUNT; i++) {
        struct trace_stretch *part = &file->stretches[i];

        assert_int_equal(
            trace_writer_add(writer, part->begin, part->end, &part->chunk, part->profile), 0);
        file->sizes[i + 1] = trace_writer_size(writer);
    }
    assert_int_equal(trace_writer_finish(writer), 0);

    lseek(descriptor, 0, SEEK_SET);
    assert_int_equal(file_read_all(descriptor, SIZE_MAX, &file->bytes), 0);
    assert_int_equal(file->bytes.count, trace_writer_size(writer));
    trace_writer_destroy(writer);
}

static struct sample_file make_sample(size_t count, uint64_t seed)
{
    struct sample_file file = {0};

    for (size_t i = 0; i < CHUNK_COUNT; i++)
        fill_stretch(&file.stretches[i], i, count, &seed);
    write_sample(&file);
    return file;
}

static void free_sample(struct sample_file *file)
{
    for (size_t i = 0; i < CHUNK_COUNT; i++) {
        trace_chunk_deinit(&file->stretches[i].chunk);
        profile_release(file->stretches[i].profile);
    }
    vector_deinit(&file->bytes);
}

static void assert_same(const struct trace_stretch *left, const struct trace_stretch *right)
{
    AUTO_FREE char *left_text = test_profile_format(left->profile, "folded");
    AUTO_FREE char *right_text = test_profile_format(right->profile, "folded");

    assert_true(left->begin == right->begin && left->end == right->end);
    assert_string_equal(left_text, right_text);
    assert_memory_equal(left->profile->totals.items, right->profile->totals.items,
                        right->profile->totals.count * sizeof(struct profile_total));
    assert_memory_equal(left->profile->incidents, right->profile->incidents,
                        sizeof(left->profile->incidents));

    assert_int_equal(left->chunk.events.count, right->chunk.events.count);
    for (size_t i = 0; i < left->chunk.events.count; i++) {
        struct trace_event events[] = {left->chunk.events.items[i], right->chunk.events.items[i]};
        struct cursor left_data = trace_chunk_data(&left->chunk, &events[0]);
        struct cursor right_data = trace_chunk_data(&right->chunk, &events[1]);

        events[0].data = events[1].data = 0;
        assert_memory_equal(&events[0], &events[1], sizeof(*events));
        assert_int_equal(left_data.left, right_data.left);
        assert_memory_equal(left_data.next, right_data.next, left_data.left);
    }
}

struct outcome {
    int error;
    size_t chunks;
    struct trace_progress progress;
};

/* Whatever it yields must be what was written. */
static struct outcome read_back(const struct sample_file *file, size_t size)
{
    AUTO_CLOSE int descriptor = file_create_sealed("trace", file->bytes.items, size);
    AUTO_TRACE_READER struct trace_reader *reader = NULL;

    lseek(descriptor, 0, SEEK_SET);
    struct outcome outcome = {trace_reader_create(descriptor, &reader)};
    if (outcome.error)
        return outcome;

    assert_string_equal(trace_reader_header(reader)->labels.items[0].value, "42");
    assert_string_equal(trace_reader_header(reader)->probes.items[0].track, "requests");
    for (const struct trace_stretch *stretch; (stretch = trace_reader_next(reader));)
        assert_same(stretch, &file->stretches[outcome.chunks++]);
    outcome.progress = *trace_reader_progress(reader);
    return outcome;
}

static size_t count_chunks_before(const struct sample_file *file, size_t offset)
{
    size_t count = 0;

    while (count < CHUNK_COUNT && file->sizes[count + 1] <= offset)
        count++;
    return count;
}

TEST(what_is_written_is_read_back)
{
    static const size_t counts[] = {0, 1, 100, 20000};

    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        struct sample_file file = make_sample(counts[i], i);
        struct outcome outcome = read_back(&file, file.bytes.count);

        assert_int_equal(outcome.chunks, CHUNK_COUNT);
        assert_int_equal(outcome.progress.ending, TRACE_ENDING_WHOLE);
        assert_int_equal(outcome.progress.size, file.bytes.count);
        free_sample(&file);
    }
}

TEST(a_file_cut_anywhere_gives_its_whole_chunks)
{
    struct sample_file file = make_sample(8, 1);

    for (size_t size = 0; size < file.bytes.count; size++) {
        struct outcome outcome = read_back(&file, size);

        assert_int_equal(outcome.error, size < file.sizes[0] ? -ENODATA : 0);
        assert_int_equal(outcome.chunks, count_chunks_before(&file, size));
        assert_true(outcome.error || outcome.progress.ending == TRACE_ENDING_CUT);
    }
    free_sample(&file);
}

TEST(a_flipped_byte_loses_nothing_before_it_and_invents_nothing)
{
    struct sample_file file = make_sample(8, 2);

    for (size_t place = 0; place < 2 * file.bytes.count; place++) {
        uint8_t *byte = (uint8_t *)file.bytes.items + place / 2;
        uint8_t mask = place % 2 ? 0x01 : 0x7e;

        *byte ^= mask;
        struct outcome outcome = read_back(&file, file.bytes.count);
        *byte ^= mask;

        assert_true(!outcome.error || place / 2 < file.sizes[0]);
        assert_true(outcome.chunks >= count_chunks_before(&file, place / 2));
        assert_true(outcome.chunks == CHUNK_COUNT || outcome.progress.ending != TRACE_ENDING_WHOLE);
    }
    free_sample(&file);
}

/* A file may be made to pass its sums, so the decoders must stand by themselves. */
TEST(the_decoders_check_what_has_the_right_sum)
{
    struct sample_file file = make_sample(20, 3);
    AUTO_BUFFER struct buffer bytes = {0};
    size_t refused = 0;
    uint64_t seed = 4;

    trace_profile_encode(file.stretches[0].profile, &bytes);
    trace_events_encode(&file.stretches[0].chunk, ORIGIN, &bytes);
    for (size_t round = 0; round < 20 * bytes.count; round++) {
        AUTO_FREE uint8_t *copy = memory_copy(bytes.items, bytes.count);
        struct cursor input = cursor_over(copy, bytes.count);
        struct trace_chunk chunk = {0};
        uint64_t unknown = 0;

        copy[round / 20] = (uint8_t)random_below(&seed, round % 2 ? 256 : 8);
        AUTO_PROFILE struct profile *profile = trace_profile_decode(&input, &unknown);
        if (profile && profile->streams.count > 1)
            free(test_profile_format(profile, "folded"));
        refused += !profile || !trace_events_decode(&input, ORIGIN, &chunk);
        trace_chunk_deinit(&chunk);
    }
    assert_true(refused > bytes.count);
    free_sample(&file);
}

TEST(an_event_that_refers_to_nothing_is_damage)
{
    static const struct trace_event wrong[] = {
        {.time = ORIGIN + SECOND, .kind = TRACE_SAMPLE, .total = 4},
        {.time = ORIGIN + SECOND, .kind = TRACE_SPAN_END, .detail = 1},
        {.time = ORIGIN + SECOND, .kind = TRACE_WAIT, .duration = UINT64_MAX},
    };

    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
        struct sample_file file = make_sample(2, 5);

        trace_chunk_add(&file.stretches[1].chunk, wrong[i], NULL, 0);
        file.bytes.count = 0;
        write_sample(&file);

        struct outcome outcome = read_back(&file, file.bytes.count);
        assert_int_equal(outcome.chunks, 1);
        assert_int_equal(outcome.progress.ending, TRACE_ENDING_DAMAGED);
        free_sample(&file);
    }
}

TEST(unknown_kinds_are_counted_and_passed_over)
{
    struct sample_file file = make_sample(2, 6);
    struct trace_event novel = {.time = ORIGIN + SECOND, .kind = 900, .total = 77};

    trace_chunk_add(&file.stretches[0].chunk, novel, "new", 3);
    file.bytes.count = 0;
    write_sample(&file);
    file.stretches[0].chunk.events.count--;

    struct outcome outcome = read_back(&file, file.bytes.count);
    assert_int_equal(outcome.progress.ending, TRACE_ENDING_WHOLE);
    assert_int_equal(outcome.progress.unknown_events, 1);
    free_sample(&file);
}

TEST(a_newer_version_and_another_kind_of_file_are_told_apart)
{
    struct sample_file file = make_sample(1, 7);

    file.bytes.items[TRACE_SIGNATURE_SIZE]++;
    assert_int_equal(read_back(&file, file.bytes.count).error, -EPROTONOSUPPORT);
    file.bytes.items[0]++;
    assert_int_equal(read_back(&file, file.bytes.count).error, -ENOEXEC);
    free_sample(&file);
}

RUN_TESTS(CASE(what_is_written_is_read_back), CASE(a_file_cut_anywhere_gives_its_whole_chunks),
          CASE(a_flipped_byte_loses_nothing_before_it_and_invents_nothing),
          CASE(the_decoders_check_what_has_the_right_sum),
          CASE(an_event_that_refers_to_nothing_is_damage),
          CASE(unknown_kinds_are_counted_and_passed_over),
          CASE(a_newer_version_and_another_kind_of_file_are_told_apart))
