/*
 * A shim's buffer, through the reader, the dictionary and the join. The input is the header's
 * positions and then records, which get the check words that no mutation would find.
 */
#include "lib/gpu/dictionary.h"
#include "lib/gpu/join.h"
#include "lib/gpu/reader.h"
#include "tests/fuzz/support/harness.h"

#define NOW (1000 * SECOND)

struct positions {
    uint64_t oldest;
    /* What the header and each check word are wrong by. */
    int32_t head_error;
    uint16_t word_error;
    uint16_t state;
};

static struct {
    struct gpu_header header;
    char rest[GPU_BUFFER_SIZE - sizeof(struct gpu_header)];
} shared;

static char *place_of(uint64_t position)
{
    return (char *)&shared + GPU_HEADER_SIZE + position % GPU_RING_SIZE / 8 * 8;
}

/* Returns the position after the last. With `erases`, it takes the same records out again. */
static uint64_t write_records(struct cursor input, struct positions positions, bool erases)
{
    uint64_t position = positions.oldest;

    while (input.left > 0) {
        uint8_t type = cursor_u8(&input);
        AUTO_PART struct cursor body = fuzz_take_part(&input);
        uint64_t size = sizeof(uint64_t) + (body.left + 7) / 8 * 8;
        uint64_t word = gpu_record_word(position, type, size) ^ (uint64_t)positions.word_error << 8;

        memset(place_of(position), 0, size);
        if (!erases) {
            memcpy(place_of(position), &word, sizeof(word));
            memcpy(place_of(position) + sizeof(word), body.next, body.left);
        }
        position += size;
    }
    return position;
}

/* The collector reads all that a definition says follows it, with no further check. */
static void check_definition(struct gpu_dictionary *dictionary, uint32_t type, struct cursor record)
{
    int result = gpu_dictionary_add(dictionary, type, record);
    if (result != 1)
        return;

    struct cursor start = record;
    const void *kept = gpu_dictionary_find(dictionary, type, cursor_u64(&start));
    REQUIRE(kept && memcmp(kept, record.next, record.left) == 0);

    const struct gpu_path *path = kept;
    const struct gpu_code *code = kept;
    const void *end;
    if (type == GPU_RECORD_PATH)
        end = gpu_path_python(path) + path->python_count + path->waiter_count;
    else if (type == GPU_RECORD_CODE)
        end = (const char *)(code + 1) + code->sizes[0] + code->sizes[1] + code->sizes[2];
    else
        end = strchr(gpu_name_text(kept), '\0') + 1;
    REQUIRE((size_t)((const char *)end - (const char *)kept) <= record.left);
}

static void check_work(struct gpu_join *join, struct cursor record)
{
    struct gpu_work work = cursor_value(&record, struct gpu_work);
    const struct gpu_launch *launch = gpu_join_find(join, &work);

    if (launch)
        REQUIRE(launch->correlation == work.correlation ||
                launch->correlation == work.other_correlation);
}

static void read_records(struct gpu_reader *reader)
{
    struct gpu_dictionary dictionary = {0};
    struct gpu_join join = {0};
    struct cursor record;
    uint64_t launch_count = 0;

    for (uint32_t type; (type = gpu_reader_next(reader, &record));) {
        REQUIRE(record.left < GPU_RECORD_LIMIT);
        if (type == GPU_RECORD_LAUNCH) {
            struct gpu_launch launch = cursor_value(&record, struct gpu_launch);

            gpu_join_add(&join, &launch);
            launch_count++;
        } else if (type == GPU_RECORD_WORK) {
            check_work(&join, record);
        } else {
            check_definition(&dictionary, type, record);
        }
    }

    /* These two look at every place, which is too slow for every input. */
    if (launch_count % 16 == 15) {
        REQUIRE(gpu_join_oldest_awaited(&join, NOW) >= NOW);
        REQUIRE(gpu_join_count_awaited(&join, FOREVER) <= launch_count);
    }
    gpu_join_sweep(&join, NOW);
    gpu_join_deinit(&join);
    gpu_dictionary_deinit(&dictionary);
}

void fuzz_one(struct cursor input)
{
    struct positions positions = cursor_value(&input, struct positions);
    struct gpu_reader reader;

    shared.header = (struct gpu_header){GPU_MAGIC, GPU_VERSION, positions.state};
    shared.header.oldest = positions.oldest;
    shared.header.head = write_records(input, positions, false) + (uint64_t)positions.head_error;

    gpu_reader_init(&reader, (struct gpu_buffer){&shared.header, -1}, NOW);
    gpu_reader_begin_pass(&reader, NOW);
    read_records(&reader);
    gpu_reader_end_pass(&reader, NOW);

    /* Whatever it was stuck at, in the end it moves on. */
    gpu_reader_end_pass(&reader, NOW + 60 * SECOND);
    REQUIRE(reader.position == reader.pass_end);
    gpu_reader_deinit(&reader);
    write_records(input, positions, true);
}

#define APPEND_RECORD(seed, type, record) \
    do { \
        vector_push(seed, type); \
        fuzz_append_part(seed, &(record), sizeof(record)); \
    } while (0)

static void append_definitions(struct buffer *seed)
{
    static const struct {
        struct gpu_path path;
        struct unwind_frame native;
        struct runtime_frame python[2];
    } path = {{1, NOW, 1, 1, 1, UNWIND_WHOLE}};
    static const struct {
        struct gpu_code code;
        char parts[8];
    } code = {{2, 1, 11, {1, 4, 2}, {1, 1, 1}}, "fa.py\x80"};
    static const struct {
        struct gpu_name name;
        char text[8];
    } name = {{3}, "kernel"};

    APPEND_RECORD(seed, GPU_RECORD_PATH, path);
    APPEND_RECORD(seed, GPU_RECORD_CODE, code);
    APPEND_RECORD(seed, GPU_RECORD_NAME, name);
}

void fuzz_make_seeds(void)
{
    struct positions positions = {GPU_RING_SIZE - 64, .state = GPU_SHIM_RECORDING};
    struct gpu_launch launches[] = {
        {NOW, 1, .correlation = 5},
        {NOW, 1, .correlation = 6, .flags = GPU_LAUNCH_MAYBE_NONE},
        {NOW, 1, .correlation = 5 + GPU_JOIN_RECENT_LIMIT, .flags = GPU_LAUNCH_MANY},
    };
    struct gpu_work work = {NOW, NOW + 1, 3, 7, 6};
    AUTO_BUFFER struct buffer seed = {0};

    buffer_append_value(&seed, positions);
    append_definitions(&seed);
    fuzz_seed(seed.items, seed.count);

    for (size_t i = 0; i < ARRAY_SIZE(launches); i++)
        APPEND_RECORD(&seed, GPU_RECORD_LAUNCH, launches[i]);
    APPEND_RECORD(&seed, GPU_RECORD_WORK, work);
    fuzz_seed(seed.items, seed.count);
}
