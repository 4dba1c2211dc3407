#include "shim/common/sharing.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib/base/cleanup.h"

static void *map_shared(size_t size, int flags, int file)
{
    void *memory =
        (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | flags, file, 0L);
    if (memory == MAP_FAILED)
        return NULL;

    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

void *sharing_create(size_t size)
{
    return map_shared(size, MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

void *sharing_create_sealed(const char *name, size_t size)
{
    struct rlimit file_size;

    /* Going past this limit would bring a signal that ends the process. */
    if (getrlimit(RLIMIT_FSIZE, &file_size) || file_size.rlim_cur < size) {
        errno = EFBIG;
        return NULL;
    }

    AUTO_CLOSE int file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0 || ftruncate(file, (off_t)size) ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        return NULL;
    return map_shared(size, 0, file);
}
