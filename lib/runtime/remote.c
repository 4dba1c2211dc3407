#include "lib/runtime/remote.h"

#include "lib/base/hash/mix.h"

void remote_init(struct remote *remote,
                 bool (*fetch)(void *context, void *destination, size_t size, uint64_t address),
                 void *context)
{
    remote->fetch = fetch;
    remote->context = context;
    remote->bytes_left = REMOTE_BYTE_LIMIT;
    remote->calls_left = REMOTE_CALL_LIMIT;
    remote_forget(remote);
}

void remote_forget(struct remote *remote)
{
    memset(remote->tags, 0, sizeof(remote->tags));
}

static bool fetch(struct remote *remote, void *destination, size_t size, uint64_t address)
{
    if (size > remote->bytes_left || remote->calls_left == 0)
        return false;

    remote->bytes_left -= size;
    remote->calls_left--;
    return remote->fetch(remote->context, destination, size, address);
}

static const uint8_t *find_block(struct remote *remote, uint64_t address)
{
    size_t index = (hash_mix(0, address) >> 32) % REMOTE_BLOCK_COUNT;

    if (remote->tags[index] != address + 1)
        remote->tags[index] =
            fetch(remote, remote->blocks[index], REMOTE_BLOCK_SIZE, address) ? address + 1 : 0;
    return remote->tags[index] ? remote->blocks[index] : NULL;
}

static bool read_blocks(struct remote *remote, uint8_t *destination, size_t size, uint64_t address)
{
    while (size > 0) {
        size_t offset = address % REMOTE_BLOCK_SIZE;
        size_t part = MINIMUM(size, REMOTE_BLOCK_SIZE - offset);
        const uint8_t *block = find_block(remote, address - offset);
        if (!block)
            return false;

        destination = mempcpy(destination, block + offset, part);
        address += part;
        size -= part;
    }
    return true;
}

bool remote_read(struct remote *remote, void *destination, size_t size, uint64_t address)
{
    bool is_read = size > REMOTE_BLOCK_SIZE ? fetch(remote, destination, size, address)
                                            : read_blocks(remote, destination, size, address);

    if (!is_read)
        memset(destination, 0, size);
    return is_read;
}

bool remote_append(struct remote *remote, struct buffer *buffer, size_t size, uint64_t address)
{
    vector_reserve(buffer, size);
    if (!remote_read(remote, buffer->items + buffer->count, size, address))
        return false;

    buffer->count += size;
    return true;
}

void remote_read_string(struct remote *remote, char *text, size_t size, uint64_t address)
{
    for (size_t done = 0; done < size - 1;) {
        size_t part =
            MINIMUM(size - 1 - done, REMOTE_BLOCK_SIZE - (address + done) % REMOTE_BLOCK_SIZE);

        if (!remote_read(remote, text + done, part, address + done)) {
            text[0] = '\0';
            return;
        }
        if (memchr(text + done, '\0', part))
            return;
        done += part;
    }
    text[size - 1] = '\0';
}
