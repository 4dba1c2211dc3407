#include "shim/gpu/mirror.h"

#include <limits.h>
#include <string.h>

#include "lib/base/hash/mix.h"
#include "lib/base/macros.h"

#define MIRRORED_READ_LIMIT (2ULL * MIRROR_BLOCK_SIZE)

/* The entry that has the block at this address, or else an empty one. */
static uint16_t *find_entry(struct mirror *mirror, uint64_t address)
{
    for (uint64_t probe = address * HASH_MULTIPLIER >> 40;; probe++) {
        uint16_t *entry = &mirror->index[probe % MIRROR_INDEX_SIZE];

        if (!*entry || mirror->sources[*entry - 1].iov_base == (void *)address)
            return entry;
    }
}

static void forget_unused(struct mirror *mirror)
{
    size_t kept = 0;

    for (size_t i = 0; i < mirror->count; i++) {
        if (mirror->is_used[i])
            mirror->sources[kept++] = mirror->sources[i];
    }
    mirror->count = kept;
}

/* Returns how many came before the first that could not be read. */
static size_t fetch_blocks(struct mirror *mirror)
{
    size_t done = 0;

    for (size_t count = 0, read = 0; read == count && done < mirror->count; done += read) {
        count = MINIMUM(mirror->count - done, (size_t)IOV_MAX);
        read = memory_gather(mirror->fresh[done], count * MIRROR_BLOCK_SIZE, &mirror->sources[done],
                             count) /
               MIRROR_BLOCK_SIZE;
    }
    return done;
}

static void rebuild_index(struct mirror *mirror, size_t last_count)
{
    for (size_t i = 0; i < last_count; i++)
        *mirror->entries[i] = 0;
    for (size_t i = 0; i < mirror->count; i++) {
        mirror->entries[i] = find_entry(mirror, (uintptr_t)mirror->sources[i].iov_base);
        *mirror->entries[i] = (uint16_t)(i + 1);
    }
}

bool mirror_refresh(struct mirror *mirror)
{
    size_t last_count = mirror->count;

    forget_unused(mirror);
    mirror->count = fetch_blocks(mirror);

    size_t size = mirror->count * MIRROR_BLOCK_SIZE;
    if (mirror->is_complete && mirror->count == last_count &&
        memcmp(mirror->blocks, mirror->fresh, size) == 0)
        return false;

    memcpy(mirror->blocks, mirror->fresh, size);
    if (mirror->count != last_count)
        rebuild_index(mirror, last_count);
    return true;
}

void mirror_begin_pass(struct mirror *mirror)
{
    memset(mirror->is_used, 0, mirror->count);
    mirror->is_complete = true;
}

static bool read_directly(struct mirror *mirror, void *destination, uint64_t size, uint64_t address)
{
    mirror->is_complete = false;
    return memory_fetch(destination, size, address);
}

/* For bytes that lie within one block. */
static bool read_piece(struct mirror *mirror, void *destination, uint64_t size, uint64_t address)
{
    uint64_t start = address & -(uint64_t)MIRROR_BLOCK_SIZE;
    uint16_t *entry = find_entry(mirror, start);

    if (!*entry && mirror->count == MIRROR_BLOCK_LIMIT)
        return read_directly(mirror, destination, size, address);

    if (!*entry) {
        if (!start || !memory_fetch(mirror->blocks[mirror->count], MIRROR_BLOCK_SIZE, start))
            return false;
        mirror->sources[mirror->count] = (struct iovec){(void *)start, MIRROR_BLOCK_SIZE};
        mirror->entries[mirror->count] = entry;
        *entry = (uint16_t)++mirror->count;
    }

    mirror->is_used[*entry - 1] = true;
    memcpy(destination, &mirror->blocks[*entry - 1][address - start], size);
    return true;
}

bool mirror_read(struct mirror *mirror, void *destination, uint64_t size, uint64_t address)
{
    if (size > MIRRORED_READ_LIMIT)
        return read_directly(mirror, destination, size, address);

    for (uint64_t done = 0, part; done < size; done += part) {
        part = MINIMUM(size - done, MIRROR_BLOCK_SIZE - (address + done) % MIRROR_BLOCK_SIZE);
        if (!read_piece(mirror, (char *)destination + done, part, address + done)) {
            mirror->is_complete &= address < MIRROR_BLOCK_SIZE;
            memset(destination, 0, size);
            return false;
        }
    }
    return true;
}
