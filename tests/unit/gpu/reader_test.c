#include "lib/gpu/reader.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/gpu/dictionary.h"
#include "tests/unit/support/test.h"

static int create_file(uint32_t version, off_t size, int seals)
{
    struct gpu_header header = {GPU_MAGIC, version};
    int file = memfd_create(GPU_NAME, MFD_ALLOW_SEALING);

    assert_int_equal(write(file, &header, sizeof(header)), sizeof(header));
    assert_int_equal(ftruncate(file, size), 0);
    assert_int_equal(fcntl(file, F_ADD_SEALS, seals), 0);
    return file;
}

static int open_file(int file, struct gpu_buffer *buffer)
{
    int error = gpu_buffer_open(file, buffer);

    if (error)
        close(file);
    return error;
}

static struct gpu_buffer create_buffer(void)
{
    struct gpu_buffer buffer = {0};

    assert_int_equal(open_file(create_file(GPU_VERSION, GPU_BUFFER_SIZE, F_SEAL_SHRINK), &buffer),
                     0);
    return buffer;
}

/* Every word of the record is `value`. With the type 0 it is left unfinished. */
static void put(struct gpu_buffer buffer, uint32_t type, uint64_t words, uint64_t value)
{
    static uint64_t record[GPU_RECORD_LIMIT / 8];
    size_t size = (words + 1) * 8;
    uint64_t position = atomic_fetch_add(&buffer.header->head, size);

    record[0] = type ? gpu_record_word(position, type, size) : 0;
    for (uint64_t i = 1; i <= words; i++)
        record[i] = value;
    assert_int_equal(pwrite(buffer.file, record, size, GPU_HEADER_SIZE + position % GPU_RING_SIZE),
                     size);
}

/* Returns the sum of each record's last word. */
static uint64_t make_pass(struct gpu_reader *reader, uint64_t now)
{
    struct cursor record;
    uint64_t sum = 0;

    gpu_reader_begin_pass(reader, now);
    while (gpu_reader_next(reader, &record)) {
        struct cursor last = cursor_at(record, record.left - 8);

        sum += cursor_u64(&last);
    }
    gpu_reader_end_pass(reader, now);
    return sum;
}

TEST(a_buffer_that_could_shrink_or_is_of_another_version_is_refused)
{
    struct gpu_buffer buffer = {0};

    assert_int_equal(open_file(create_file(GPU_VERSION, GPU_BUFFER_SIZE, 0), &buffer), -EBADMSG);
    assert_int_equal(open_file(create_file(GPU_VERSION, 8192, F_SEAL_SHRINK), &buffer), -EBADMSG);
    assert_int_equal(open_file(create_file(99, GPU_BUFFER_SIZE, F_SEAL_SHRINK), &buffer), -EPROTO);
    assert_null(buffer.header);
}

TEST(two_readers_each_get_every_record_lap_after_lap)
{
    struct gpu_buffer buffer = create_buffer();
    struct gpu_header *header = buffer.header;
    struct gpu_reader readers[2];
    uint64_t seed = 1;

    gpu_reader_init(&readers[0], buffer, 10);
    gpu_reader_init(&readers[1], buffer, 20);
    while (header->head < 3 * GPU_RING_SIZE) {
        uint64_t value = 1 + random_below(&seed, 1000);

        put(buffer, GPU_RECORD_WORK, 1 + random_below(&seed, GPU_RECORD_LIMIT / 8 - 1), value);
        assert_int_equal(make_pass(&readers[0], SECOND), value);
        assert_int_equal(make_pass(&readers[1], SECOND), value);
    }

    assert_int_equal(readers[0].skips + readers[1].skips, 0);
    gpu_reader_deinit(&readers[0]);
    gpu_reader_deinit(&readers[1]);
    assert_int_equal(header->readers[0].owner | header->readers[1].owner, 0);
    gpu_buffer_close(&buffer);
}

TEST(an_unfinished_record_is_waited_for_and_then_skipped_and_counted)
{
    struct gpu_buffer buffer = create_buffer();
    struct gpu_header *header = buffer.header;
    struct gpu_reader reader;

    gpu_reader_init(&reader, buffer, 10);
    put(buffer, GPU_RECORD_WORK, 1, 1);
    put(buffer, 0, 1, 10);
    assert_int_equal(make_pass(&reader, SECOND), 1);
    assert_int_equal(make_pass(&reader, 2 * SECOND) + reader.skips, 0);
    assert_int_equal(make_pass(&reader, 4 * SECOND), 0);
    assert_int_equal(reader.skips, 1);

    put(buffer, GPU_RECORD_WORK, 1, 100);
    assert_int_equal(make_pass(&reader, 5 * SECOND), 100);
    header->head = 1ULL << 60;
    assert_int_equal(make_pass(&reader, 6 * SECOND), 0);
    assert_int_equal(reader.skips, 2);
    gpu_reader_deinit(&reader);
    gpu_buffer_close(&buffer);
}

TEST(a_pass_that_is_cut_short_leaves_the_rest_for_the_next)
{
    struct gpu_buffer buffer = create_buffer();
    struct gpu_reader reader;
    struct cursor record;

    gpu_reader_init(&reader, buffer, 10);
    for (uint64_t value = 1; value <= 10000; value++)
        put(buffer, GPU_RECORD_WORK, 5, value);

    for (uint64_t value = 1; value <= 10; value++) {
        gpu_reader_begin_pass(&reader, value * 10 * SECOND);
        assert_true(gpu_reader_next(&reader, &record));
        assert_int_equal(cursor_u64(&record), value);
        assert_true(gpu_reader_cut_pass(&reader));
        gpu_reader_end_pass(&reader, value * 10 * SECOND);
    }
    assert_int_equal(make_pass(&reader, 200 * SECOND), 10000 * 10001 / 2 - 55);
    assert_int_equal(reader.skips, 0);
    gpu_reader_deinit(&reader);
    gpu_buffer_close(&buffer);
}

TEST(reading_allocates_none_of_the_pages_that_a_process_left_out)
{
    struct gpu_buffer buffer = create_buffer();
    uint64_t word = gpu_record_word(0, GPU_RECORD_PATH, GPU_RECORD_LIMIT);
    struct gpu_reader reader;
    struct stat before;
    struct stat after;

    gpu_reader_init(&reader, buffer, 10);
    assert_int_equal(pwrite(buffer.file, &word, sizeof(word), GPU_HEADER_SIZE), sizeof(word));
    buffer.header->head = GPU_RING_SIZE;
    assert_int_equal(fstat(buffer.file, &before), 0);

    make_pass(&reader, SECOND);
    assert_int_equal(reader.position, GPU_RECORD_LIMIT);
    assert_int_equal(fstat(buffer.file, &after), 0);
    assert_int_equal(after.st_blocks, before.st_blocks);
    gpu_reader_deinit(&reader);
    gpu_buffer_close(&buffer);
}

/* The sanitizer is the judge of whether what was accepted can be read in full. */
TEST(a_definition_that_is_accepted_has_all_that_it_says)
{
    struct gpu_dictionary dictionary = {0};
    uint64_t seed = 1;
    size_t accepted = 0;

    for (uint64_t key = 1; key < 400000; key++) {
        uint8_t bytes[128];
        uint32_t type = GPU_RECORD_PATH + random_below(&seed, 4);

        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = (uint8_t)(random_below(&seed, 3) ? 0 : random_below(&seed, 4));
        memcpy(bytes, &key, sizeof(key));
        if (gpu_dictionary_add(&dictionary, type, cursor_over(bytes, 8 * random_below(&seed, 17))) <
            0)
            continue;

        const struct shim_path *path = gpu_dictionary_find(&dictionary, GPU_RECORD_PATH, key);
        const struct gpu_name *name = gpu_dictionary_find(&dictionary, GPU_RECORD_NAME, key);
        assert_int_equal(path != NULL, type == GPU_RECORD_PATH);
        if (path)
            assert_memory_equal(
                path, bytes,
                (char *)(shim_path_python(path) + path->python_count + path->waiter_count) -
                    (char *)path);
        if (name)
            assert_string_equal(gpu_name_text(name), (char *)bytes + sizeof(*name));
        accepted += path != NULL;
    }
    assert_true(accepted > 100);
    gpu_dictionary_deinit(&dictionary);
}

TEST(a_path_has_its_chains_whole_or_is_refused)
{
    struct {
        struct shim_path path;
        struct runtime_chain chain;
        struct runtime_frame frames[2];
    } record = {{1, .status = UNWIND_WHOLE}, {.frame_count = 2}, {{.key = 5}, {.key = 6}}};
    struct gpu_dictionary dictionary = {0};
    struct runtime_chain chain;

    for (size_t size = sizeof(record.path) + 1; size < sizeof(record); size++)
        assert_int_equal(
            gpu_dictionary_add(&dictionary, GPU_RECORD_PATH, cursor_over(&record, size)), -EBADMSG);
    assert_int_equal(
        gpu_dictionary_add(&dictionary, GPU_RECORD_PATH, cursor_over(&record, sizeof(record))), 1);

    struct cursor chains = gpu_path_chains(gpu_dictionary_find(&dictionary, GPU_RECORD_PATH, 1));
    assert_memory_equal(gpu_chains_next(&chains, &chain), record.frames, sizeof(record.frames));
    assert_null(gpu_chains_next(&chains, &chain));
    gpu_dictionary_deinit(&dictionary);
}

RUN_TESTS(CASE(a_buffer_that_could_shrink_or_is_of_another_version_is_refused),
          CASE(two_readers_each_get_every_record_lap_after_lap),
          CASE(an_unfinished_record_is_waited_for_and_then_skipped_and_counted),
          CASE(a_pass_that_is_cut_short_leaves_the_rest_for_the_next),
          CASE(reading_allocates_none_of_the_pages_that_a_process_left_out),
          CASE(a_definition_that_is_accepted_has_all_that_it_says),
          CASE(a_path_has_its_chains_whole_or_is_refused))
