#include "lib/trace/sorter.h"

#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/trace/layout.h"

/* Entries count too. */
#define RUN_SIZE (4U << 20)
#define BLOCK_SIZE 32768
#define COMPRESSION_LEVEL (-1)

/* What stands before each block in the file. */
struct block_sizes {
    uint32_t compressed;
    uint32_t plain;
};

static bool comes_before(struct sorter_key left, struct sorter_key right)
{
    return left.time != right.time ? left.time < right.time : left.order < right.order;
}

static int compare_entries(const void *left, const void *right)
{
    struct sorter_key left_key = ((const struct sorter_entry *)left)->key;
    struct sorter_key right_key = ((const struct sorter_entry *)right)->key;

    return comes_before(left_key, right_key) ? -1 : comes_before(right_key, left_key);
}

static const char *temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");

    return directory && *directory ? directory : P_tmpdir;
}

static void fail(struct trace_sorter *sorter, int error)
{
    if (error && !sorter->error)
        sorter->error =
            log_error(error, "cannot use a temporary file in %s: %s; name another place in TMPDIR",
                      temporary_directory(), strerror(-error));
}

static void open_file(struct trace_sorter *sorter)
{
    AUTO_FREE char *path = memory_format("%s/smolder-XXXXXX", temporary_directory());

    sorter->descriptor = mkostemp(path, O_CLOEXEC);
    fail(sorter, sorter->descriptor < 0 || unlink(path) ? -errno : 0);
    sorter->compressor = ZSTD_createCCtx();
    sorter->inflater = ZSTD_createDCtx();
    fail(sorter, sorter->compressor && sorter->inflater ? 0 : -ENOMEM);
}

static void write_block(struct trace_sorter *sorter, struct buffer *block)
{
    struct block_sizes sizes = {.plain = (uint32_t)block->count};
    size_t room = ZSTD_compressBound(block->count);

    vector_reserve(&sorter->compressed, sizeof(sizes) + room);
    size_t size = ZSTD_compressCCtx(sorter->compressor, sorter->compressed.items + sizeof(sizes),
                                    room, block->items, block->count, COMPRESSION_LEVEL);
    sizes.compressed = (uint32_t)size;
    memcpy(sorter->compressed.items, &sizes, sizeof(sizes));

    fail(sorter, ZSTD_isError(size) ? -ENOMEM
                                    : file_write_all(sorter->descriptor, sorter->compressed.items,
                                                     sizeof(sizes) + size));
    sorter->file_size += sizeof(sizes) + size;
    block->count = 0;
}

/* A piece is its key as a step from the last, its size and its bytes. */
static void write_run(struct trace_sorter *sorter)
{
    AUTO_BUFFER struct buffer block = {0};

    if (!sorter->compressor && !sorter->error)
        open_file(sorter);
    vector_sort(&sorter->entries, compare_entries);

    struct sorter_run run = {sorter->entries.items[0].key, sorter->file_size};
    struct sorter_key last = run.key;
    for (size_t i = 0; i < sorter->entries.count && !sorter->error; i++) {
        const struct sorter_entry *entry = &sorter->entries.items[i];
        uint64_t step = entry->key.order - last.order;

        trace_put_number(&block, entry->key.time - last.time);
        buffer_append_value(&block, step);
        trace_put_number(&block, entry->size);
        buffer_append(&block, sorter->bytes.items + entry->offset, entry->size);
        last = entry->key;
        if (block.count >= BLOCK_SIZE || i + 1 == sorter->entries.count)
            write_block(sorter, &block);
    }

    run.end = sorter->file_size;
    vector_push(&sorter->runs, run);
}

void *trace_sorter_add(struct trace_sorter *sorter, struct sorter_key key, size_t size)
{
    if (sorter->bytes.count + sorter->entries.count * sizeof(struct sorter_entry) >= RUN_SIZE) {
        write_run(sorter);
        sorter->entries.count = sorter->bytes.count = 0;
    }

    vector_push(&sorter->entries,
                (struct sorter_entry){key, (uint32_t)sorter->bytes.count, (uint32_t)size});
    vector_reserve(&sorter->bytes, size);
    sorter->bytes.count += size;
    return sorter->bytes.items + sorter->bytes.count - size;
}

static bool read_exactly(struct trace_sorter *sorter, struct sorter_run *run, void *bytes,
                         size_t size)
{
    ssize_t length = pread(sorter->descriptor, bytes, size, (off_t)run->offset);

    fail(sorter, length < 0 ? -errno : (size_t)length < size ? -EIO : 0);
    run->offset += size;
    return !sorter->error;
}

static bool read_block(struct trace_sorter *sorter, struct sorter_run *run)
{
    struct block_sizes sizes;

    if (run->offset == run->end || !read_exactly(sorter, run, &sizes, sizeof(sizes)))
        return false;

    vector_reserve(&sorter->compressed, sizes.compressed);
    vector_reserve(&run->block, sizes.plain);
    if (read_exactly(sorter, run, sorter->compressed.items, sizes.compressed) &&
        ZSTD_decompressDCtx(sorter->inflater, run->block.items, sizes.plain,
                            sorter->compressed.items, sizes.compressed) != sizes.plain)
        fail(sorter, -EIO);
    run->unread = cursor_over(run->block.items, sizes.plain);
    return !sorter->error;
}

/* Reads the key of the run's next piece. Returns false if it has no more. */
static bool advance(struct trace_sorter *sorter, struct sorter_run *run)
{
    if (run->unread.left == 0 && !read_block(sorter, run))
        return false;

    run->key.time += cursor_uleb(&run->unread);
    run->key.order += cursor_u64(&run->unread);
    return true;
}

static void sift_down(struct trace_sorter *sorter, size_t place)
{
    struct sorter_run *heap = sorter->runs.items;

    for (size_t child; (child = 2 * place + 1) < sorter->runs.count; place = child) {
        child +=
            child + 1 < sorter->runs.count && comes_before(heap[child + 1].key, heap[child].key);
        if (!comes_before(heap[child].key, heap[place].key))
            return;

        struct sorter_run parent = heap[place];
        heap[place] = heap[child];
        heap[child] = parent;
    }
}

static void merge(struct trace_sorter *sorter, struct trace_sink *sink)
{
    struct sorter_run *first = sorter->runs.items;

    for (size_t place = sorter->runs.count / 2; place-- > 0;)
        sift_down(sorter, place);

    while (sorter->runs.count > 0 && !sorter->error && !sink->error) {
        /* A run is not read at all until its first piece is due. */
        if (!first->block.items && !advance(sorter, first))
            return;

        struct cursor piece = cursor_split(&first->unread, cursor_uleb(&first->unread));
        trace_sink_write(sink, piece.next, piece.left);
        if (!advance(sorter, first)) {
            vector_deinit(&first->block);
            *first = first[--sorter->runs.count];
        }
        sift_down(sorter, 0);
    }
}

int trace_sorter_drain(struct trace_sorter *sorter, struct trace_sink *sink)
{
    if (sorter->runs.count > 0) {
        write_run(sorter);
        merge(sorter, sink);
        return sorter->error;
    }

    vector_sort(&sorter->entries, compare_entries);
    vector_for_each(&sorter->entries, entry)
        trace_sink_write(sink, sorter->bytes.items + entry->offset, entry->size);
    return 0;
}

void trace_sorter_deinit(struct trace_sorter *sorter)
{
    if (sorter->descriptor > 0)
        close(sorter->descriptor);
    vector_for_each(&sorter->runs, run)
        vector_deinit(&run->block);

    ZSTD_freeCCtx(sorter->compressor);
    ZSTD_freeDCtx(sorter->inflater);
    vector_deinit(&sorter->runs);
    vector_deinit(&sorter->entries);
    vector_deinit(&sorter->bytes);
    vector_deinit(&sorter->compressed);
}
