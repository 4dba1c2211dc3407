#include "lib/object/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/clock.h"

int file_identity_read(int descriptor, struct file_identity *identity)
{
    struct stat status;

    if (fstat(descriptor, &status))
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -EINVAL;

    *identity = (struct file_identity){
        .device = status.st_dev,
        .inode = status.st_ino,
        .size = (uint64_t)status.st_size,
        .change_time = clock_from_timespec(status.st_ctim),
        .modify_time = clock_from_timespec(status.st_mtim),
    };
    return 0;
}

bool file_identity_holds(int descriptor, const struct file_identity *identity)
{
    struct file_identity now = {0};

    return file_identity_read(descriptor, &now) == 0 && now.size == identity->size &&
           now.modify_time == identity->modify_time;
}

bool file_is_deleted(int descriptor)
{
    struct statx status;

    return statx(descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_NLINK, &status) == 0 &&
           status.stx_nlink == 0;
}
