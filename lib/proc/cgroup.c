#include "lib/proc/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/vfs.h>

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

static int open_directory(const char *path)
{
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs system;

    if (directory < 0 || fstatfs(directory, &system))
        return -ENOENT;
    return system.f_type == CGROUP2_SUPER_MAGIC ? TAKE_DESCRIPTOR(directory) : -EMEDIUMTYPE;
}

int cgroup_open(const char *path)
{
    int directory = open_directory(path);
    int error = directory;
    FILE *mounts = setmntent("/proc/self/mounts", "re");

    for (const struct mntent *mount; mounts && directory < 0 && (mount = getmntent(mounts));) {
        if (strcmp(mount->mnt_type, "cgroup2") == 0) {
            AUTO_FREE char *whole = memory_format("%s/%s", mount->mnt_dir, path);

            directory = open_directory(whole);
        }
    }

    if (mounts)
        endmntent(mounts);
    return directory < 0 ? error : directory;
}
