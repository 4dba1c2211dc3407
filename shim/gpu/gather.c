#include "shim/gpu/gather.h"

#include <string.h>
#include <unistd.h>

/* Writing, since the kernel pins each remote piece but merely copies the local ones. */
size_t memory_gather(void *destination, size_t size, const struct iovec *pieces, size_t count)
{
    struct iovec whole = {destination, size};
    ssize_t copied = process_vm_writev(getpid(), pieces, count, &whole, 1, 0);

    return copied < 0 ? 0 : (size_t)copied;
}

bool memory_fetch(void *destination, size_t size, uint64_t address)
{
    struct iovec piece = {(void *)address, size};

    if (memory_gather(destination, size, &piece, 1) == size)
        return true;
    memset(destination, 0, size);
    return false;
}
