#include "lib/base/staged_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

static char *path_beside(const char *path, const char *name)
{
    return memory_format("%.*s%s", (int)(text_base_name(path) - path), path, name);
}

static char *make_up_name(const char *target)
{
    AUTO_FREE char *name = memory_format(".smolder-%d-%" PRIx64, getpid(), clock_now());

    return path_beside(target, name);
}

/* A file with no name leaves nothing behind however we end, but only /proc can give it one. */
static int create(struct staged_file *file)
{
    AUTO_FREE char *directory = path_beside(file->target, ".");

    if (access("/proc/self/fd", F_OK) == 0)
        file->descriptor = open(directory, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    if (file->descriptor >= 0)
        return 0;

    AUTO_FREE char *name = make_up_name(file->target);
    file->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file->descriptor < 0)
        return -errno;

    file->temporary = TAKE(name);
    return 0;
}

int staged_file_init(struct staged_file *file, const char *path)
{
    bool is_standard = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    struct stat old;
    bool exists = !is_standard && stat(path, &old) == 0;

    *file = (struct staged_file){.descriptor = -1};
    if (is_standard || (exists && !S_ISREG(old.st_mode))) {
        file->descriptor = is_standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : open(path, O_WRONLY | O_CLOEXEC);
        return file->descriptor < 0 ? -errno : 0;
    }

    file->target = exists ? realpath(path, NULL) : memory_copy_string(path);
    if (!file->target || (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS)))
        return -errno;

    int error = create(file);
    if (error || !exists)
        return error;

    /* Only root can give a file away, and some file systems have no owners or modes. */
    if (fchown(file->descriptor, old.st_uid, old.st_gid))
        old.st_mode &= old.st_gid == getegid() ? ACCESSPERMS : ~(mode_t)S_IRWXG;
    fchmod(file->descriptor, old.st_mode & ACCESSPERMS);
    return 0;
}

int staged_file_commit(struct staged_file *file)
{
    if (file->target && !file->temporary) {
        AUTO_FREE char *source = memory_format("/proc/self/fd/%d", file->descriptor);
        AUTO_FREE char *name = make_up_name(file->target);

        if (linkat(AT_FDCWD, source, AT_FDCWD, name, AT_SYMLINK_FOLLOW))
            return -errno;
        file->temporary = TAKE(name);
    }

    if (close(TAKE_DESCRIPTOR(file->descriptor)) ||
        (file->target && rename(file->temporary, file->target)))
        return -errno;

    free(TAKE(file->temporary));
    return 0;
}

void staged_file_deinit(struct staged_file *file)
{
    if (file->temporary)
        unlink(file->temporary);
    cleanup_descriptor(&file->descriptor);
    free(TAKE(file->temporary));
    free(TAKE(file->target));
}
