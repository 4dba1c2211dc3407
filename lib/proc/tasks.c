#include "lib/proc/tasks.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/uio.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/proc/address_space.h"

#define STATUS_SIZE_LIMIT (1U << 20)
#define ENVIRONMENT_SIZE_LIMIT (8U << 20)

static int list_numbers(const char *path, struct number_list *pids)
{
    DIR *directory = opendir(path);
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

int tasks_list_processes(struct number_list *pids)
{
    return list_numbers("/proc", pids);
}

int tasks_list_threads(uint32_t pid, struct number_list *tids)
{
    AUTO_FREE char *path = memory_format("/proc/%u/task", pid);

    return list_numbers(path, tids);
}

int64_t tasks_clock_offset(uint32_t pid)
{
    AUTO_BUFFER struct buffer text = {0};

    file_read(&text, STATUS_SIZE_LIMIT, "/proc/%u/timens_offsets", pid);
    char *rest = strstr(buffer_text(&text), "monotonic");
    if (!rest)
        return 0;

    int64_t seconds = strtoll(rest + strlen("monotonic"), &rest, 10);
    return (int64_t)((uint64_t)seconds * SECOND + strtoull(rest, NULL, 10));
}

/* The last number on a line of /proc/PID/status. */
static uint32_t status_number(const char *text, const char *heading)
{
    const char *line = strstr(text, heading);
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;

    return tab ? (uint32_t)strtoul(tab, NULL, 10) : 0;
}

int tasks_read_status(uint32_t task, struct task_status *status)
{
    AUTO_BUFFER struct buffer text = {0};

    if (file_read(&text, STATUS_SIZE_LIMIT, "/proc/%u/status", task))
        return -ENOENT;

    const char *users = strstr(buffer_text(&text), "\nUid:");
    *status = (struct task_status){
        .real_user = users ? (uint32_t)strtoul(users + strlen("\nUid:"), NULL, 10) : 0,
        .pid = status_number(buffer_text(&text), "\nTgid:"),
        .own_pid = status_number(buffer_text(&text), "\nNStgid:"),
        .own_tid = status_number(buffer_text(&text), "\nNSpid:"),
        .parent_pid = status_number(buffer_text(&text), "\nPPid:"),
        .user = status_number(buffer_text(&text), "\nUid:"),
        .group = status_number(buffer_text(&text), "\nGid:"),
    };
    return 0;
}

int tasks_read_variables(uint32_t task, const char *const *names, size_t count, char **values)
{
    AUTO_BUFFER struct buffer text = {0};
    int error = file_read(&text, ENVIRONMENT_SIZE_LIMIT, "/proc/%u/environ", task);

    for (const char *entry = buffer_text(&text); !error && entry < text.items + text.count;
         entry += strlen(entry) + 1) {
        for (size_t i = 0; i < count; i++) {
            size_t length = strlen(names[i]);

            if (!values[i] && strncmp(entry, names[i], length) == 0 && entry[length] == '=')
                values[i] = memory_format("%.*s", VARIABLE_VALUE_LIMIT, entry + length + 1);
        }
    }

    /* The rest of it may hold secrets. */
    explicit_bzero(text.items, text.count);
    return error;
}

char *tasks_read_link(uint32_t task, const char *name)
{
    AUTO_FREE char *link = memory_format("/proc/%u/%s", task, name);
    char target[PATH_MAX] = {0};

    if (readlink(link, target, sizeof(target) - 1) < 0)
        return NULL;
    return memory_format("%.*s", (int)mapped_file_path_length(target), target);
}

const char *tasks_path_within(const char *root, const char *path)
{
    return root && text_starts_with(path, root) && path[strlen(root)] == '/' ? path + strlen(root)
                                                                             : path;
}

char *tasks_read_program(uint32_t task)
{
    AUTO_FREE char *root = tasks_read_link(task, "root");
    AUTO_FREE char *program = tasks_read_link(task, "exe");

    return program ? memory_copy_string(tasks_path_within(root, program)) : NULL;
}

int tasks_open_memory(uint32_t pid, uint32_t tid)
{
    AUTO_FREE char *path = memory_format("/proc/%u/task/%u/mem", pid, tid);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);

    return descriptor < 0 ? -errno : descriptor;
}

size_t tasks_read_memory(uint32_t task, void *destination, size_t size, uint64_t address)
{
    ssize_t done = process_vm_readv((pid_t)task, &(struct iovec){destination, size}, 1,
                                    &(struct iovec){(void *)address, size}, 1, 0);
    return (size_t)MAXIMUM(done, 0);
}
