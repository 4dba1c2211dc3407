#include "lib/proc/tasks.h"

#include <dirent.h>
#include <limits.h>

#include "lib/base/file.h"
#include "lib/proc/address_space.h"

#define STATUS_SIZE_LIMIT (1U << 20)

int tasks_list_processes(struct number_list *pids)
{
    DIR *directory = opendir("/proc");
    if (!directory)
        return -errno;

    for (const struct dirent *entry; (entry = readdir(directory));) {
        uint64_t pid;

        if (units_parse_number(entry->d_name, 1, INT32_MAX, &pid) == 0)
            vector_push(pids, (uint32_t)pid);
    }

    closedir(directory);
    return 0;
}

static uint32_t status_number(const char *status, const char *heading)
{
    const char *line = strstr(status, heading);

    return line ? (uint32_t)strtoul(line + strlen(heading), NULL, 10) : 0;
}

int tasks_read_family(uint32_t task, uint32_t *pid, uint32_t *parent_pid)
{
    AUTO_BUFFER struct buffer status = {0};

    if (file_read(&status, STATUS_SIZE_LIMIT, "/proc/%u/status", task))
        return -ENOENT;

    *pid = status_number(buffer_text(&status), "\nTgid:");
    *parent_pid = status_number(buffer_text(&status), "\nPPid:");
    return 0;
}

char *tasks_read_program(uint32_t task)
{
    char link[32];
    char target[PATH_MAX] = {0};

    snprintf(link, sizeof(link), "/proc/%u/exe", task);
    if (readlink(link, target, sizeof(target) - 1) < 0)
        return NULL;

    return memory_format("%.*s", (int)mapped_file_path_length(target), target);
}
