#include "lib/trace/export/sorter.h"

#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/trace/file/layout.h"

/* Entries count too. */
#define RUN_SIZE (4U << 20)
#define BLOCK_SIZE 8192
#define COMPRESSION_LEVEL (-1)

/* What stands before each block in the file. */
struct block_sizes {
    uint32_t compressed;
    uint32_t plain;
};

/* A run that is being added to the end of the file. */
struct run_writer {
    struct sorter_run run;
    struct sorter_key last;
    struct buffer block;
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

static size_t run_size(const struct trace_sorter *sorter)
{
    return sorter->run_size ? sorter->run_size : RUN_SIZE;
}

/* How many runs are merged at once. Their blocks take the room that the last run has given up. */
static size_t fan_in(const struct trace_sorter *sorter)
{
    return MAXIMUM(run_size(sorter) / BLOCK_SIZE, 2UL);
}

static const char *temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");

    return directory && *directory ? directory : P_tmpdir;
}

static void fail(struct trace_sorter *sorter, int error)
{
    if (error && !sorter->error)
        sorter->error = log_error(
            error, "cannot use a temporary file in %s: %s; set TMPDIR to another directory",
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

/* In the file, a piece is its key as a step from the last, its size and its bytes. */
static void write_piece(struct trace_sorter *sorter, struct run_writer *writer,
                        struct sorter_key key, struct cursor piece)
{
    if (!writer->block.items) {
        writer->run = (struct sorter_run){key, sorter->file_size};
        writer->last = key;
    }

    uint64_t step = key.order - writer->last.order;
    buffer_append_uleb(&writer->block, key.time - writer->last.time);
    buffer_append_value(&writer->block, step);
    buffer_append_uleb(&writer->block, piece.left);
    buffer_append(&writer->block, piece.next, piece.left);
    writer->last = key;

    if (writer->block.count >= BLOCK_SIZE)
        write_block(sorter, &writer->block);
}

static void end_run(struct trace_sorter *sorter, struct run_writer *writer)
{
    if (writer->block.count > 0 && !sorter->error)
        write_block(sorter, &writer->block);
    vector_deinit(&writer->block);

    writer->run.end = sorter->file_size;
    vector_push(&sorter->runs, writer->run);
}

static struct cursor piece_of(const struct trace_sorter *sorter, const struct sorter_entry *entry)
{
    return cursor_over(sorter->bytes.items + entry->offset, entry->size);
}

static void write_run(struct trace_sorter *sorter)
{
    struct run_writer writer = {0};

    if (!sorter->compressor && !sorter->error)
        open_file(sorter);
    vector_sort(&sorter->entries, compare_entries);

    vector_for_each(&sorter->entries, entry) {
        if (!sorter->error)
            write_piece(sorter, &writer, entry->key, piece_of(sorter, entry));
    }
    end_run(sorter, &writer);
    sorter->entries.count = sorter->bytes.count = 0;
}

void *trace_sorter_add(struct trace_sorter *sorter, struct sorter_key key, size_t size)
{
    size_t held = sorter->bytes.count + sorter->entries.count * sizeof(struct sorter_entry);

    if (held >= run_size(sorter))
        write_run(sorter);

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

    /* Anew, since growing would double it for the sake of a few bytes. */
    vector_deinit(&run->block);
    vector_reserve(&run->block, sizes.plain);
    vector_reserve(&sorter->compressed, sizes.compressed);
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

static void swap(struct sorter_run *left, struct sorter_run *right)
{
    struct sorter_run spare = *left;

    *left = *right;
    *right = spare;
}

static void sift_down(struct sorter_run *heap, size_t count, size_t place)
{
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && comes_before(heap[child + 1].key, heap[child].key);
        if (!comes_before(heap[child].key, heap[place].key))
            return;
        swap(&heap[place], &heap[child]);
    }
}

/* Uses up the first `count` runs. Their pieces go to the writer, or if that is NULL, the sink. */
static void merge(struct trace_sorter *sorter, size_t count, struct run_writer *writer,
                  struct trace_sink *sink)
{
    struct sorter_run *heap = sorter->runs.items;

    for (size_t place = count / 2; place-- > 0;)
        sift_down(heap, count, place);

    while (count > 0 && !sorter->error && !sink->error) {
        /* A run is not read at all until its first piece is due. */
        if (!heap->block.items && !advance(sorter, heap))
            return;

        struct cursor piece = cursor_split(&heap->unread, cursor_uleb(&heap->unread));
        if (writer)
            write_piece(sorter, writer, heap->key, piece);
        else
            trace_sink_write(sink, piece.next, piece.left);

        if (!advance(sorter, heap)) {
            vector_deinit(&heap->block);
            swap(heap, &heap[--count]);
        }
        sift_down(heap, count, 0);
    }
}

/* Makes one run, which goes last, of the first few: no more of them than it takes. */
static void combine_runs(struct trace_sorter *sorter, struct trace_sink *sink)
{
    size_t count = MINIMUM(sorter->runs.count - fan_in(sorter) + 1, fan_in(sorter));
    off_t begin = (off_t)sorter->runs.items[0].offset;
    off_t end = (off_t)sorter->runs.items[count - 1].end;
    struct run_writer writer = {0};

    merge(sorter, count, &writer, sink);
    end_run(sorter, &writer);
    if (sorter->error)
        return;

    /* A file system that cannot give the room back merely keeps it until the end. */
    fallocate(sorter->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, begin, end - begin);
    vector_remove(&sorter->runs, 0, count);
}

static void drain_runs(struct trace_sorter *sorter, struct trace_sink *sink)
{
    write_run(sorter);
    vector_deinit(&sorter->entries);
    vector_deinit(&sorter->bytes);

    while (sorter->runs.count > fan_in(sorter) && !sorter->error && !sink->error)
        combine_runs(sorter, sink);
    merge(sorter, sorter->runs.count, NULL, sink);
}

int trace_sorter_drain(struct trace_sorter *sorter, struct trace_sink *sink)
{
    if (sorter->runs.count > 0) {
        drain_runs(sorter, sink);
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
