#include "shim/common/memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Every sandbox allows this call. It reads the set before it finds that -1 is no operation. */
bool memory_is_readable(uint64_t address)
{
    int saved_errno = errno;
    bool is_readable = address != 0 &&
                       syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) < 0 &&
                       errno == EINVAL;

    errno = saved_errno;
    return is_readable;
}

/* By system call, so that the heap shim does not count it as the program's. */
void *memory_map(size_t size)
{
    void *memory = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    if (memory == MAP_FAILED)
        return NULL;

    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void memory_unmap(void *memory, size_t size)
{
    syscall(SYS_munmap, memory, size);
}
