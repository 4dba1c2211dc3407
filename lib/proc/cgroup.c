#include "lib/proc/cgroup.h"

#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/vfs.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"

#define PROCESS_LIST_SIZE_LIMIT (64U << 20)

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

void cgroup_list_processes(int directory, struct number_list *pids)
{
    AUTO_FREE char *top = memory_format("/proc/self/fd/%d/", directory);
    FTS *tree = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        AUTO_BUFFER struct buffer lines = {0};

        if (entry->fts_info == FTS_D)
            file_read(&lines, PROCESS_LIST_SIZE_LIMIT, "%s/cgroup.procs", entry->fts_path);
        for (char *rest = buffer_text(&lines), *line; (line = strsep(&rest, "\n"));) {
            uint64_t pid;

            if (units_parse_number(line, 1, INT32_MAX, &pid) == 0)
                vector_push(pids, (uint32_t)pid);
        }
    }
    if (tree)
        fts_close(tree);
}
