#include "lib/heap/reader.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static bool read_at(const struct heap_reader *reader, void *destination, size_t size, size_t offset)
{
    return pread(reader->file, destination, size, (off_t)offset) == (ssize_t)size;
}

int heap_reader_open(int descriptor, uint32_t own_pid, struct heap_reader *reader)
{
    struct heap_reader opened = {descriptor};
    struct heap_header header;
    struct stat status;

    if (!read_at(&opened, &header, sizeof(header), 0) || header.magic != HEAP_MAGIC)
        return -EBADMSG;
    if (header.version != HEAP_VERSION)
        return -EPROTO;
    if (fstat(descriptor, &status) || !heap_is_buffer_size((uint64_t)status.st_size))
        return -EBADMSG;
    if (header.pid != own_pid)
        return -ECHILD;

    opened.size = (uint64_t)status.st_size;
    opened.inode = status.st_ino;
    *reader = opened;
    return 0;
}

void heap_reader_close(struct heap_reader *reader)
{
    cleanup_descriptor(&reader->file);
}

/* The file may shrink, so only the kernel touches the mapping. */
void heap_reader_acknowledge(const struct heap_reader *reader, enum heap_reading reading)
{
    struct heap_header *header =
        mmap(NULL, HEAP_HEADER_SIZE, PROT_READ, MAP_SHARED, reader->file, 0);
    if (header == MAP_FAILED)
        return;

    if (pwrite(reader->file, &(uint32_t){reading}, sizeof(uint32_t),
               offsetof(struct heap_header, reading)) > 0)
        syscall(SYS_futex, &header->reading, FUTEX_WAKE, INT_MAX);
    munmap(header, HEAP_HEADER_SIZE);
}

bool heap_reader_header(const struct heap_reader *reader, struct heap_header *header)
{
    if (read_at(reader, header, sizeof(*header), 0) && header->magic == HEAP_MAGIC &&
        header->state <= HEAP_REPLACED &&
        header->site_count <= (reader->size - HEAP_HEADER_SIZE) / sizeof(struct heap_site))
        return true;

    memset(header, 0, sizeof(*header));
    return false;
}

bool heap_reader_sites(const struct heap_reader *reader, size_t first, size_t count,
                       struct heap_site *sites)
{
    return read_at(reader, sites, count * sizeof(*sites),
                   HEAP_HEADER_SIZE + first * sizeof(*sites));
}

static struct cursor copy(const struct heap_reader *reader, uint32_t offset, size_t size,
                          struct buffer *bytes)
{
    bytes->count = 0;
    vector_reserve(bytes, size);
    return cursor_over(bytes->items, read_at(reader, bytes->items, size, offset) ? size : 0);
}

const struct shim_path *heap_reader_path(const struct heap_reader *reader, uint32_t offset,
                                         struct buffer *bytes)
{
    struct shim_path path;

    if (!read_at(reader, &path, sizeof(path), offset) || path.native_count > UNWIND_FRAME_LIMIT ||
        path.python_count > RUNTIME_FRAME_LIMIT)
        return NULL;

    size_t size = sizeof(path) + path.native_count * sizeof(struct unwind_frame) +
                  path.python_count * (sizeof(struct runtime_frame) + sizeof(uint32_t));
    struct cursor record = copy(reader, offset, size, bytes);
    const struct shim_path *copied = (const struct shim_path *)bytes->items;

    return shim_path_take(&record) && copied->waiter_count == 0 &&
                   record.left == copied->python_count * sizeof(uint32_t)
               ? copied
               : NULL;
}

const struct shim_code *heap_reader_code(const struct heap_reader *reader, uint32_t offset,
                                         struct buffer *bytes)
{
    struct shim_code code;
    size_t size = sizeof(code);

    if (!read_at(reader, &code, sizeof(code), offset))
        return NULL;
    for (size_t i = 0; i < SHIM_CODE_PART_COUNT; i++)
        size += MINIMUM(code.sizes[i], SHIM_LINE_TABLE_LIMIT);
    return shim_code_is_valid(copy(reader, offset, size, bytes)) ? (const void *)bytes->items
                                                                 : NULL;
}
