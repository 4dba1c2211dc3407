#include "daemon/collector/kernel/tracefs.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/random.h>
#include <time.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define GROUP "smolder"
#define USUAL_PLACE "/sys/kernel/tracing"
#define FILE_SIZE_LIMIT (16U << 20)

static const char *const definition_files[TRACEFS_FAMILY_COUNT] = {"uprobe_events",
                                                                   "kprobe_events"};

/* A mount that is attached nowhere has a namespace of its own, and ends with its descriptor. */
static int mount_privately(void)
{
    AUTO_CLOSE int context = fsopen("tracefs", FSOPEN_CLOEXEC);

    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        return -errno;

    int root = fsmount(context, FSMOUNT_CLOEXEC, 0);
    return root < 0 ? -errno : root;
}

static int open_root(void)
{
    if (access(USUAL_PLACE "/events", X_OK))
        return mount_privately();

    int root = open(USUAL_PLACE, O_PATH | O_CLOEXEC);
    return root < 0 ? -errno : root;
}

int tracefs_open(struct tracefs *tracefs)
{
    if (tracefs->is_open)
        return 0;

    int root = open_root();
    if (root < 0)
        return log_error(root,
                         "--probe: cannot mount tracefs (%s); probes need CAP_SYS_ADMIN, and a "
                         "kernel with CONFIG_FTRACE",
                         strerror(-root));

    *tracefs = (struct tracefs){true, root, .tag = (uint32_t)getpid()};
    if (getrandom(&tracefs->tag, sizeof(tracefs->tag), GRND_INSECURE) < 0)
        tracefs->tag ^= (uint32_t)time(NULL) << 16;

    /* Without O_APPEND and with O_TRUNC, this would remove everybody's. */
    for (size_t family = 0; family < TRACEFS_FAMILY_COUNT; family++) {
        int file = openat(root, definition_files[family], O_WRONLY | O_APPEND | O_CLOEXEC);

        tracefs->definitions[family] = file < 0 ? -errno : file;
    }
    return 0;
}

int tracefs_read(const struct tracefs *tracefs, const char *path, struct buffer *contents)
{
    AUTO_CLOSE int file = openat(tracefs->root, path, O_RDONLY | O_CLOEXEC);

    return file < 0 ? -errno : file_read_all(file, FILE_SIZE_LIMIT, contents);
}

/* Each line is "KIND:GROUP/NAME PLACE". The kernel keeps any that is in use. */
static void remove_unused(const struct tracefs *tracefs, enum tracefs_family family)
{
    AUTO_BUFFER struct buffer listing = {0};

    tracefs_read(tracefs, definition_files[family], &listing);
    for (char *rest = buffer_text(&listing), *line; (line = strsep(&rest, "\n"));) {
        const char *name = strchr(strsep(&line, " "), ':');
        if (!name || !text_starts_with(name, ":" GROUP "/probe_"))
            continue;

        AUTO_FREE char *removal = memory_format("-%s\n", name);
        file_write_all(tracefs->definitions[family], removal, strlen(removal));
    }
}

void tracefs_lock(struct tracefs *tracefs)
{
    for (size_t family = 0; tracefs->is_open && family < TRACEFS_FAMILY_COUNT; family++)
        flock(tracefs->definitions[family], LOCK_EX);
}

void tracefs_unlock(struct tracefs *tracefs)
{
    for (size_t family = 0; tracefs->is_open && family < TRACEFS_FAMILY_COUNT; family++)
        flock(tracefs->definitions[family], LOCK_UN);
}

void tracefs_close(struct tracefs *tracefs)
{
    if (!tracefs->is_open)
        return;

    tracefs_lock(tracefs);
    for (enum tracefs_family family = 0; family < TRACEFS_FAMILY_COUNT; family++) {
        remove_unused(tracefs, family);
        cleanup_descriptor(&tracefs->definitions[family]);
    }
    cleanup_descriptor(&tracefs->root);
    tracefs->is_open = false;
}

int tracefs_define(struct tracefs *tracefs, enum tracefs_family family, const char *kind,
                   const char *place)
{
    AUTO_FREE char *name =
        memory_format(GROUP "/probe_%08x_%u", tracefs->tag, tracefs->event_count++);
    AUTO_FREE char *line = memory_format("%s:%s %s\n", kind, name, place);
    AUTO_FREE char *path = memory_format("events/%s/id", name);
    AUTO_BUFFER struct buffer id = {0};

    int error = file_write_all(tracefs->definitions[family], line, strlen(line));
    if (!error)
        error = tracefs_read(tracefs, path, &id);
    return error ? error : (int)strtol(buffer_text(&id), NULL, 10);
}

/* Each line is "NAME HITS MISSES". */
uint64_t tracefs_count_misses(const struct tracefs *tracefs)
{
    AUTO_FREE char *prefix = memory_format("probe_%08x_", tracefs->tag);
    AUTO_BUFFER struct buffer listing = {0};
    uint64_t misses = 0;

    if (tracefs->is_open && tracefs->definitions[TRACEFS_KPROBES] >= 0)
        tracefs_read(tracefs, "kprobe_profile", &listing);

    for (char *rest = buffer_text(&listing), *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, prefix) && strrchr(line, ' '))
            misses += strtoull(strrchr(line, ' '), NULL, 10);
    }
    return misses;
}
