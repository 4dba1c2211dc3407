#include "cmd/smolder/doctor/patient.h"

#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/proc/address_space.h"
#include "lib/proc/maps.h"
#include "lib/proc/opener.h"
#include "lib/proc/tasks.h"

#define TEXT_LIMIT (1U << 20)

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    STAT_NAME = 2,
    STAT_FLAGS = 9,
    STAT_START_TIME = 22,
};

#define KERNEL_THREAD_FLAG 0x200000

/* File times come from a clock that lags by up to a tick. */
#define FILE_TIME_LAG (10 * MILLISECOND)

static uint64_t stat_number(const char *text, int field)
{
    const char *rest = strrchr(text, ')');

    for (int i = STAT_NAME; rest && i < field; i++)
        rest = strchr(rest + 1, ' ');
    return rest ? strtoull(rest, NULL, 10) : 0;
}

static uint64_t unix_start_time(const char *stat_text)
{
    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);

    return clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) +
           stat_number(stat_text, STAT_START_TIME) * tick;
}

/* A main thread that has exited has no mappings, though its process lives on. Returns 0 if none. */
static uint32_t find_live_thread(struct patient *patient, int *error)
{
    AUTO_VECTOR struct number_list tids = {0};

    tasks_list_threads(patient->pid, &tids);
    vector_for_each(&tids, tid) {
        patient->program = tasks_read_link(*tid, "exe");
        if (patient->program)
            return *tid;
        if (errno == EACCES || errno == EPERM)
            *error = -EACCES;
    }
    return 0;
}

static void add_file(struct patient *patient, uint32_t tid, const struct maps_entry *entry,
                     const char *path)
{
    uint64_t size = entry->end - entry->begin;

    vector_for_each(&patient->files, known) {
        if (strcmp(known->path, path) != 0)
            continue;
        if (size > known->code_size) {
            known->code_offset = entry->offset;
            known->code_size = size;
        }
        return;
    }
    if (patient->files.count == PATIENT_FILE_LIMIT) {
        patient->has_more_files = true;
        return;
    }

    struct mapped_file_query query = {
        patient->pid, tid,           tid,          entry->begin, entry->end,
        entry->begin, entry->device, entry->inode, path,         clock_read(CLOCK_REALTIME)};
    struct appraised_file file = {memory_copy_string(path), opener_open_mapped(&query),
                                  .code_offset = entry->offset, .code_size = size,
                                  .is_program = strcmp(path, patient->program) == 0};

    if (file.descriptor >= 0)
        file_identity_read(file.descriptor, &file.identity);
    vector_push(&patient->files, file);
}

static int read_mappings(struct patient *patient, uint32_t tid)
{
    AUTO_MAPS struct maps_reader maps;
    int error = maps_reader_init(&maps, tid);

    for (struct maps_entry entry; maps_next(&maps, &entry);) {
        bool is_kernels = entry.name[0] == '[' && entry.name[1] == 'v';
        if (!entry.is_executable || is_kernels || strcmp(entry.name, "[uprobes]") == 0)
            continue;

        struct mapped_file *file = mapped_file_create(entry.name, entry.device, entry.inode);
        if (file)
            add_file(patient, tid, &entry, file->path);
        else if (strcmp(entry.name, "[stack]") != 0)
            patient->generated_size += entry.end - entry.begin;
        mapped_file_release(file);
    }
    return error;
}

static enum perf_map_state find_perf_map(const struct task_status *task, uint32_t tid,
                                         uint64_t started_at)
{
    AUTO_FREE char *path = memory_format("/tmp/perf-%u.map", task->own_pid);
    AUTO_CLOSE int root = opener_open_root(tid);
    AUTO_CLOSE int descriptor = root < 0 ? root : opener_open_in_root(root, path);
    struct stat status;

    if (descriptor < 0 || fstat(descriptor, &status))
        return PERF_MAP_ABSENT;
    if (status.st_uid != task->user)
        return PERF_MAP_OF_OTHER_USER;
    return clock_from_timespec(status.st_mtim) + FILE_TIME_LAG < started_at
               ? PERF_MAP_OLDER_THAN_PROCESS
               : PERF_MAP_USABLE;
}

int patient_init(struct patient *patient, uint32_t pid)
{
    AUTO_BUFFER struct buffer stat_text = {0};
    AUTO_BUFFER struct buffer name = {0};
    struct task_status task;

    *patient = (struct patient){pid};
    if (tasks_read_status(pid, &task) || file_read(&stat_text, TEXT_LIMIT, "/proc/%u/stat", pid))
        return log_error(-ESRCH, "there is no process with pid %u; find it with ps or pgrep", pid);
    if (task.pid != pid)
        return log_error(-ESRCH, "%u is a thread of process %u; give the process's pid", pid,
                         task.pid);
    if (stat_number(buffer_text(&stat_text), STAT_FLAGS) & KERNEL_THREAD_FLAG)
        return log_error(-EINVAL,
                         "%u is a kernel thread, which runs only the kernel's code; to check the "
                         "kernel's symbols, run 'smolder doctor' without -p",
                         pid);

    int error = 0;
    uint32_t tid = find_live_thread(patient, &error);
    if (tid)
        error = read_mappings(patient, tid);
    if (error == -EACCES || error == -EPERM)
        return log_error(error, "this user may not read process %u; run smolder with sudo", pid);
    if (!tid || error)
        return log_error(-ESRCH, "process %u has exited", pid);

    AUTO_CLOSE int root =
        opener_open_foreign_root(&(struct mapped_file_query){pid, tid, .parent_pid = tid});
    patient->has_own_root = root >= 0;
    patient->own_pid = task.own_pid;
    patient->perf_map = find_perf_map(&task, tid, unix_start_time(buffer_text(&stat_text)));

    file_read(&patient->arguments, TEXT_LIMIT, "/proc/%u/cmdline", tid);
    vector_push(&patient->arguments, '\0');
    file_read(&name, TEXT_LIMIT, "/proc/%u/comm", pid);
    snprintf(patient->name, sizeof(patient->name), "%.*s", (int)MAXIMUM(name.count, 1U) - 1,
             buffer_text(&name));
    return 0;
}

void patient_deinit(struct patient *patient)
{
    free(patient->program);
    vector_deinit(&patient->arguments);
    appraised_files_deinit(&patient->files);
}

bool patient_has_argument(const struct patient *patient, const char *argument)
{
    const struct buffer *arguments = &patient->arguments;

    for (size_t i = 0; i < arguments->count; i += strlen(arguments->items + i) + 1) {
        if (strcmp(arguments->items + i, argument) == 0)
            return true;
    }
    return false;
}
