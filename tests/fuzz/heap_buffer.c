/* Whatever a heap shim's buffer holds, all that is read from it lies within what was copied. */
#include "lib/heap/reader.h"

#include "tests/fuzz/support/harness.h"

/* The input has the sites straight after the header's members. */
#define GAP (HEAP_HEADER_SIZE - sizeof(struct heap_header))
#define SITE_LIMIT 16

static void check_code(const struct heap_reader *reader, uint32_t offset)
{
    AUTO_BUFFER struct buffer bytes = {0};
    const struct shim_code *code = heap_reader_code(reader, offset, &bytes);
    size_t size = sizeof(*code);

    for (size_t i = 0; code && i < SHIM_CODE_PART_COUNT; i++)
        size += code->sizes[i];
    REQUIRE(!code || (size <= bytes.capacity && code->sizes[SHIM_CODE_NAME] <= SHIM_STRING_LIMIT));
}

static void check_path(const struct heap_reader *reader, uint32_t offset)
{
    AUTO_BUFFER struct buffer bytes = {0};
    const struct shim_path *path = heap_reader_path(reader, offset, &bytes);
    if (!path)
        return;

    REQUIRE(path->status < UNWIND_STATUS_COUNT && !unwind_can_resume(path->status));
    REQUIRE((const char *)(heap_path_code_offsets(path) + path->python_count) <=
            bytes.items + bytes.capacity);
    for (size_t i = 0; i < MINIMUM((size_t)path->python_count, (size_t)SITE_LIMIT); i++)
        check_code(reader, heap_path_code_offsets(path)[i]);
}

void fuzz_one(struct cursor input)
{
    int file = fuzz_file(cursor_split(&input, sizeof(struct heap_header)));
    struct heap_reader reader;
    struct heap_header header;
    struct heap_site site;

    REQUIRE(ftruncate(file, HEAP_SMALLEST_BUFFER) == 0);
    REQUIRE(input.left == 0 || pwrite(file, input.next, input.left, HEAP_HEADER_SIZE) > 0);
    if (heap_reader_open(file, 1, &reader)) {
        close(file);
        return;
    }

    REQUIRE(heap_reader_header(&reader, &header) || header.site_count == 0);
    REQUIRE(header.site_count == 0 || heap_reader_sites(&reader, header.site_count - 1, 1, &site));
    for (size_t i = 0; i < MINIMUM((uint32_t)header.site_count, (uint32_t)SITE_LIMIT); i++) {
        REQUIRE(heap_reader_sites(&reader, i, 1, &site));
        check_path(&reader, site.origin.path);
    }
    heap_reader_close(&reader);
}

void fuzz_make_seeds(void)
{
    struct seed {
        struct heap_header header;
        struct heap_site site;
        struct shim_path path;
        struct unwind_frame native;
        struct runtime_frame python;
        uint32_t code_offset;
        struct shim_code code;
        char parts[8];
    } seed = {
        {HEAP_MAGIC, HEAP_VERSION, .pid = 1, .site_count = 1},
        {.origin.path = GAP + offsetof(struct seed, path)},
        {.native_count = 1, .python_count = 1, .status = UNWIND_WHOLE},
        .code_offset = GAP + offsetof(struct seed, code),
        {.sizes = {1, 4, 2}, .widths = {1, 1, 1}},
        "fa.py\1\2",
    };

    fuzz_seed(&seed, sizeof(seed));
}
