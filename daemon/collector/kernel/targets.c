#include "daemon/collector/kernel/targets.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/proc/cgroup.h"
#include "lib/proc/tasks.h"

#define SWEEP_BATCH 256

static bool is_script(const char *path)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    char start[2] = {0};

    return read(file, start, sizeof(start)) == sizeof(start) &&
           memcmp(start, "#!", sizeof(start)) == 0;
}

static int configure_image(const char *image, struct sampler_settings *settings)
{
    AUTO_FREE char *resolved = NULL;

    if (strchr(image, '/')) {
        struct stat status;

        resolved = realpath(image, NULL);
        if (!resolved || stat(resolved, &status))
            return log_error(-errno, "--image %s: %m; give a program's name or its path", image);
        if (!S_ISREG(status.st_mode) || is_script(resolved))
            return log_error(
                -EINVAL,
                "--image %s is not a binary; for a script, give its name with no directory", image);

        settings->image_inode = status.st_ino;
        image = text_base_name(resolved);
    }

    if (strlen(image) >= sizeof(settings->image_name))
        return log_error(-EINVAL, "--image: a program's name is at most %d bytes",
                         IMAGE_NAME_SIZE - 1);
    settings->image_name_length = (uint32_t)strlen(image);
    memcpy(settings->image_name, image, settings->image_name_length);
    return 0;
}

static int configure_cgroup(const char *path, struct sampler_settings *settings)
{
    AUTO_CLOSE int directory = cgroup_open(path);
    struct stat status;

    if (directory == -EMEDIUMTYPE)
        return log_error(directory,
                         "--cgroup %s is not in the cgroup v2 hierarchy; give the path "
                         "that follows '0::' in /proc/PID/cgroup",
                         path);
    if (directory < 0)
        return log_error(directory,
                         "there is no cgroup %s; give the path that follows '0::' in "
                         "/proc/PID/cgroup",
                         path);
    if (fstat(directory, &status))
        return log_error(-errno, "cannot select the cgroup %s: %m", path);

    settings->target_kind = TARGET_CGROUP;
    settings->cgroup_id = status.st_ino;
    return 0;
}

int targets_configure(const struct request *request, struct sampler_settings *settings)
{
    settings->excludes_cpus = request->cpus.count > 0;
    for (uint32_t cpu = 0; settings->excludes_cpus && cpu < CPU_LIMIT; cpu++)
        settings->excluded_cpus[cpu / 8] |= !number_list_has(&request->cpus, cpu) << cpu % 8;

    if (*request->cgroup)
        return configure_cgroup(request->cgroup, settings);
    if (*request->image || request->pids.count > 0)
        settings->target_kind = TARGET_LISTED;

    if (request->awaits_exec)
        settings->command_pid = request->pids.items[0];
    return *request->image ? configure_image(request->image, settings) : 0;
}

/* The same test as follow_exec makes in BPF. */
static bool runs_image(uint32_t pid, const struct sampler_settings *settings)
{
    AUTO_FREE char *program = tasks_read_link(pid, "exe");
    bool has_name = program && strcmp(text_base_name(program), settings->image_name) == 0;

    if (settings->image_inode) {
        AUTO_FREE char *link = memory_format("/proc/%u/exe", pid);
        struct stat status;

        return has_name && stat(link, &status) == 0 && status.st_ino == settings->image_inode;
    }

    AUTO_BUFFER struct buffer comm = {0};
    AUTO_FREE char *line = memory_format("%s\n", settings->image_name);
    file_read(&comm, IMAGE_NAME_SIZE, "/proc/%u/comm", pid);
    return has_name || strcmp(buffer_text(&comm), line) == 0;
}

static bool is_target(int map, uint32_t pid)
{
    uint8_t present;

    return bpf_map_lookup_elem(map, &pid, &present) == 0;
}

static int add_target(int map, uint32_t pid)
{
    if (bpf_map_update_elem(map, &pid, &(uint8_t){1}, BPF_ANY))
        return log_error(
            -errno,
            "cannot track more than %d processes; profile a cgroup or the whole host instead",
            TARGET_LIMIT);
    return 0;
}

static int add_named_targets(const struct request *request, const struct sampler_settings *settings,
                             int map)
{
    vector_for_each(&request->pids, task) {
        struct task_status named;

        if (tasks_read_status(*task, &named))
            return log_error(-ESRCH, "there is no process with pid %u; find it with ps or pgrep",
                             *task);
        if (named.pid != *task)
            return log_error(-ESRCH, "%u is a thread of process %u; give the process's pid", *task,
                             named.pid);
        if (add_target(map, named.pid))
            return -ENOSPC;
    }
    if (settings->image_name_length == 0)
        return 0;

    AUTO_VECTOR struct number_list pids = {0};
    bool is_running = false;
    tasks_list_processes(&pids);
    vector_for_each(&pids, pid) {
        if (!runs_image(*pid, settings))
            continue;
        if (add_target(map, *pid))
            return -ENOSPC;
        is_running = true;
    }

    if (!is_running)
        log_message("no process is running %s yet; waiting for one", request->image);
    return 0;
}

/* Returns how many were added, or an error. */
static int add_children(int map)
{
    AUTO_VECTOR struct number_list pids = {0};
    int added = 0;

    tasks_list_processes(&pids);
    vector_for_each(&pids, pid) {
        struct task_status child;

        if (is_target(map, *pid) || tasks_read_status(*pid, &child) ||
            !is_target(map, child.parent_pid))
            continue;
        if (add_target(map, child.pid))
            return -ENOSPC;
        added++;
    }
    return added;
}

int targets_seed(const struct request *request, const struct sampler_settings *settings,
                 int targets_map)
{
    if (settings->target_kind != TARGET_LISTED || request->awaits_exec)
        return 0;

    int result = add_named_targets(request, settings, targets_map);
    if (result)
        return result;

    /* A child may be listed before its parent, or be born while its parent is being added. */
    do {
        result = add_children(targets_map);
    } while (result > 0);
    return result;
}

void targets_list_running(const struct request *request, int targets_map, struct number_list *pids)
{
    if (request_is_whole_host(request)) {
        tasks_list_processes(pids);
    } else if (*request->cgroup) {
        AUTO_CLOSE int directory = cgroup_open(request->cgroup);

        cgroup_list_processes(directory, pids);
    } else {
        for (uint32_t pid = 0;
             pids->count < TARGET_LIMIT && !bpf_map_get_next_key(targets_map, &pid, &pid);)
            vector_push(pids, pid);
    }
}

void targets_sweep(int targets_map, uint32_t *position)
{
    for (int i = 0; i < SWEEP_BATCH; i++) {
        uint32_t pid;

        /* An absent key starts the listing again, so the position stays on one that is kept. */
        if (bpf_map_get_next_key(targets_map, position, &pid)) {
            *position = 0;
            return;
        }

        if (kill((pid_t)pid, 0) && errno == ESRCH)
            bpf_map_delete_elem(targets_map, &pid);
        else
            *position = pid;
    }
}
