#include "daemon/collector/sources/resident/scan.h"

#include <fcntl.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/proc/tasks.h"

#define TEXT_SIZE_LIMIT (1U << 20)
/* Seven numbers. */
#define STATM_SIZE 160

/* This is all that most processes cost, so it makes three system calls and allocates nothing. */
static uint64_t read_resident_bytes(uint32_t task)
{
    char path[32];
    char text[STATM_SIZE] = "";

    snprintf(path, sizeof(path), "/proc/%u/statm", task);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || read(file, text, sizeof(text) - 1) <= 0)
        return 0;

    return strtoull(text + strcspn(text, " "), NULL, 10) * (uint64_t)getpagesize();
}

/* Once the main thread has exited, only the others show the process's memory. */
static void find_living_thread(struct scanned_size *size)
{
    AUTO_VECTOR struct number_list tids = {0};

    tasks_list_threads(size->pid, &tids);
    for (size_t i = 0; i < tids.count && size->bytes == 0; i++) {
        size->bytes = read_resident_bytes(tids.items[i]);
        size->task = size->bytes ? tids.items[i] : 0;
    }
}

/* Returns false if the process has gone. */
static bool describe(struct scanned_process *process)
{
    struct scanned_size *size = &process->size;
    AUTO_BUFFER struct buffer status = {0};
    AUTO_BUFFER struct buffer comm = {0};
    AUTO_BUFFER struct buffer cgroup = {0};

    file_read(&status, TEXT_SIZE_LIMIT, "/proc/%u/status", size->pid);
    const char *users = strstr(buffer_text(&status), "\nUid:");
    if (!users)
        return false;

    process->is_described = true;
    process->user = (uint32_t)strtoul(users + strlen("\nUid:"), NULL, 10);
    if (!strstr(buffer_text(&status), "\nVmRSS:")) {
        *size = (struct scanned_size){size->pid};
        find_living_thread(size);
    }
    if (!size->task)
        return true;

    /* It ends in a newline. */
    if (file_read(&comm, TEXT_SIZE_LIMIT, "/proc/%u/comm", size->pid) || comm.count == 0)
        return false;
    memcpy(process->comm, comm.items, MINIMUM(comm.count - 1, sizeof(process->comm) - 1));

    if (file_read(&cgroup, TEXT_SIZE_LIMIT, "/proc/%u/cgroup", size->pid) == 0)
        cgroup_labels_parse(buffer_text(&cgroup), &process->cgroup);
    return true;
}

static const struct scanned_size *find_known(const struct scan *scan, uint32_t pid)
{
    size_t index = vector_partition_point(&scan->known, size, size->pid < pid);

    return index < scan->known.count && scan->known.items[index].pid == pid
               ? &scan->known.items[index]
               : NULL;
}

static int compare_sizes(const void *left, const void *right)
{
    return COMPARE(((const struct scanned_size *)left)->pid,
                   ((const struct scanned_size *)right)->pid);
}

void scan_run(struct scan *scan, const struct number_list *pids)
{
    vector_sort(&scan->known, compare_sizes);
    vector_for_each(pids, pid) {
        const struct scanned_size *known = find_known(scan, *pid);
        struct scanned_process process = {{*pid, known ? known->task : *pid}};

        if (process.size.task)
            process.size.bytes = read_resident_bytes(process.size.task);
        if ((known && known->bytes == process.size.bytes) || describe(&process))
            vector_push(&scan->found, process);
    }
}

void scan_deinit(struct scan *scan)
{
    vector_for_each(&scan->found, process)
        cgroup_labels_deinit(&process->cgroup);
    vector_deinit(&scan->found);
    vector_deinit(&scan->known);
}
