#include "lib/gpu/reader.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "lib/base/clock.h"

/* A record that is not finished after this long was never begun, or has been overwritten. */
#define WRITER_PATIENCE (2 * SECOND)

/* More than any counter can grow between two passes: a day, in nanoseconds. */
#define GROWTH_LIMIT (86400 * SECOND)

#define COPY_SIZE (64U << 10)

/* Touching a mapping of a file that has shrunk, or of huge pages, could end us with a signal. */
static bool is_safe_to_map(int descriptor)
{
    int seals = fcntl(descriptor, F_GET_SEALS);
    struct statfs file_system;
    struct stat status;

    return seals >= 0 && (seals & F_SEAL_SHRINK) && fstatfs(descriptor, &file_system) == 0 &&
           file_system.f_type == TMPFS_MAGIC && fstat(descriptor, &status) == 0 &&
           status.st_size == GPU_BUFFER_SIZE;
}

int gpu_buffer_open(int descriptor, struct gpu_buffer *buffer)
{
    struct gpu_header start;

    if (pread(descriptor, &start, sizeof(start), 0) != sizeof(start) || start.magic != GPU_MAGIC)
        return -EBADMSG;
    if (start.version > GPU_VERSION)
        return -EPROTO;
    if (!is_safe_to_map(descriptor))
        return -EBADMSG;

    void *memory = mmap(NULL, GPU_HEADER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED)
        return -errno;
    *buffer = (struct gpu_buffer){memory, descriptor};
    return 0;
}

void gpu_buffer_close(struct gpu_buffer *buffer)
{
    if (!buffer->header)
        return;

    munmap(TAKE(buffer->header), GPU_HEADER_SIZE);
    close(buffer->file);
}

void gpu_reader_init(struct gpu_reader *reader, struct gpu_buffer buffer, uint64_t now)
{
    struct gpu_header *header = buffer.header;
    uint64_t oldest = header->oldest;
    uint64_t head = header->head;

    /* No other reader has begun at the same nanosecond. */
    *reader = (struct gpu_reader){header, buffer.file, .owner = now | 1};

    /* If there has been another reader, the shim may be about to write over what that has read. */
    reader->position = head - oldest <= GPU_RING_SIZE / (header->epoch ? 2 : 1) ? oldest : head;
    for (size_t i = 0; reader->position != 0 && i < GPU_COUNTER_COUNT; i++)
        reader->counters[i] = header->counters[i];
}

void gpu_reader_deinit(struct gpu_reader *reader)
{
    if (reader->slot)
        atomic_compare_exchange_strong(&reader->slot->owner, &reader->owner, 0);
    vector_deinit(&reader->chunk);
}

void gpu_reader_begin_epoch(struct gpu_reader *reader, uint64_t now)
{
    reader->header->epoch = now;
}

bool gpu_reader_is_intact(const struct gpu_reader *reader)
{
    return reader->header->magic == GPU_MAGIC && reader->header->state < GPU_SHIM_STATE_COUNT;
}

static void claim_slot(struct gpu_reader *reader, uint64_t now)
{
    reader->slot = NULL;

    for (size_t i = 0; !reader->slot && i < GPU_READER_LIMIT; i++) {
        uint64_t nobody = 0;

        if (atomic_compare_exchange_strong(&reader->header->readers[i].owner, &nobody,
                                           reader->owner))
            reader->slot = &reader->header->readers[i];
    }

    if (reader->slot) {
        reader->slot->position = reader->position;
        gpu_reader_begin_epoch(reader, now);
    }
}

static void skip_to(struct gpu_reader *reader, uint64_t position, uint64_t now)
{
    reader->position = reader->pass_end = position;
    reader->stuck_since = 0;
    reader->skips++;
    gpu_reader_begin_epoch(reader, now);
}

void gpu_reader_begin_pass(struct gpu_reader *reader, uint64_t now)
{
    reader->pass_end = reader->position;
    if (!gpu_reader_is_intact(reader))
        return;

    if (!reader->slot || reader->slot->owner != reader->owner)
        claim_slot(reader, now);
    if (!reader->slot)
        return;

    /* The shim may have emptied the ring just as we came. */
    uint64_t oldest = reader->header->oldest;
    if (oldest - reader->position <= GPU_RING_SIZE)
        reader->position = oldest;

    reader->pass_end = reader->header->head;
    if (reader->pass_end - reader->position > GPU_RING_SIZE)
        skip_to(reader, reader->pass_end, now);
}

/* Copies from the reader's position. Returns nothing if that fails. */
static struct cursor copy_chunk(struct gpu_reader *reader, size_t size)
{
    size_t offset = GPU_HEADER_SIZE + reader->position % GPU_RING_SIZE;

    vector_reserve(&reader->chunk, size);
    if (reader->file < 0)
        memcpy(reader->chunk.items, (const char *)reader->header + offset, size);
    else if (pread(reader->file, reader->chunk.items, size, (off_t)offset) != (ssize_t)size)
        size = 0;

    atomic_thread_fence(memory_order_acquire);
    return cursor_over(reader->chunk.items, size);
}

/* The size of the record that a word begins, with that word, or 0 if it is not finished. */
static size_t size_of_record(uint64_t word, uint64_t position)
{
    size_t size = (word >> 8 & 0xffff) * sizeof(word);
    uint32_t type = word & 0xff;

    return word == gpu_record_word(position, type, size) && type && size <= GPU_RECORD_LIMIT ? size
                                                                                             : 0;
}

/*
 * A copy's bytes are read in no set order. So a first copy only shows which records are finished,
 * and their contents come from a second.
 */
static void fetch_records(struct gpu_reader *reader)
{
    uint64_t left = reader->pass_end - reader->position;
    uint64_t room = MINIMUM(left, GPU_RING_SIZE - reader->position % GPU_RING_SIZE);
    struct cursor first = copy_chunk(reader, MINIMUM(room, (uint64_t)COPY_SIZE));
    size_t finished = 0;

    for (size_t size; finished + sizeof(uint64_t) <= first.left; finished += size) {
        size =
            size_of_record(*(const uint64_t *)(first.next + finished), reader->position + finished);
        if (size == 0 || size > left - finished)
            break;
    }
    reader->unread = copy_chunk(reader, finished);

    /* If the shim has given us up for dead, it may have written over these meanwhile. */
    if (reader->slot->owner != reader->owner)
        reader->unread.left = 0;
}

uint32_t gpu_reader_next(struct gpu_reader *reader, struct cursor *record)
{
    if (reader->position == reader->pass_end)
        return 0;
    if (reader->unread.left == 0)
        fetch_records(reader);

    uint64_t word = cursor_u64(&reader->unread);
    size_t size = size_of_record(word, reader->position);
    const void *body = size ? cursor_take(&reader->unread, size - sizeof(word)) : NULL;
    if (!body)
        return 0;

    *record = cursor_over(body, size - sizeof(word));
    reader->position += size;
    reader->stuck_since = 0;
    return word & 0xff;
}

bool gpu_reader_cut_pass(struct gpu_reader *reader)
{
    bool has_more = reader->position != reader->pass_end;

    reader->pass_end = reader->position;
    return has_more;
}

void gpu_reader_end_pass(struct gpu_reader *reader, uint64_t now)
{
    vector_deinit(&reader->chunk);
    reader->unread = (struct cursor){0};

    if (reader->position != reader->pass_end && !reader->stuck_since)
        reader->stuck_since = now;
    if (reader->position != reader->pass_end && now > reader->stuck_since + WRITER_PATIENCE)
        skip_to(reader, reader->pass_end, now);

    if (reader->slot && reader->slot->owner == reader->owner) {
        reader->slot->position = reader->position;
        reader->slot->beat = now;
    }
}

uint64_t gpu_reader_take_count(struct gpu_reader *reader, enum gpu_counter counter)
{
    uint64_t count = reader->header->counters[counter];
    uint64_t growth = count - reader->counters[counter];

    reader->counters[counter] = count;
    return growth <= GROWTH_LIMIT && gpu_reader_is_intact(reader) ? growth : 0;
}
