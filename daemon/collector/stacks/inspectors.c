#include "daemon/collector/stacks/inspectors.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/ipc/inspector_messages.h"
#include "lib/ipc/spawn.h"

#define PROGRAM_NAME "smolder-inspector"
#define HANDLES_PER_MESSAGE 4096U

/* In MiB. The bounded limits of all the inspectors that can run at once add up to 560. */
#define UNBOUNDED_MEMORY 1024
static const struct {
    const char *name;
    unsigned lane_count;
    unsigned memory;
} roles[INSPECTOR_ROLE_COUNT] = {
    [INSPECTOR_UNWINDER] = {"unwind", INSPECTOR_LANE_LIMIT, 40},
    [INSPECTOR_NAMER] = {"name", INSPECTOR_LANE_LIMIT, 72},
    [INSPECTOR_DWARF_READER] = {"dwarf", 1, 256},
    [INSPECTOR_DECODER] = {"decode", 1, 32},
    [INSPECTOR_TASK_READER] = {"tasks", INSPECTOR_LANE_LIMIT, 24},
};

#define for_each_running(inspectors, inspector) \
    for (size_t index = 0; index < (size_t)INSPECTOR_ROLE_COUNT * INSPECTOR_LANE_LIMIT; index++) \
        if (((inspector) = \
                 &(inspectors) \
                      ->running[index / INSPECTOR_LANE_LIMIT][index % INSPECTOR_LANE_LIMIT]) \
                ->pid)

int inspectors_init(struct inspectors *inspectors, struct spawner *spawner, struct files *files,
                    bool is_bounded)
{
    *inspectors = (struct inspectors){spawner, files, is_bounded, spawn_open_program(PROGRAM_NAME)};
    return MINIMUM(inspectors->program, 0);
}

static void clear(struct inspector_process *inspector)
{
    cleanup_descriptor(&inspector->socket);
    vector_deinit(&inspector->released);
    *inspector = (struct inspector_process){0};
}

static void end_inspector(struct inspectors *inspectors, struct inspector_process *inspector)
{
    kill(inspector->pid, SIGKILL);
    vector_push(&inspectors->dying,
                (struct inspector_process){inspector->pid, -1, clock_now(), inspector->device});
    clear(inspector);
}

void inspectors_deinit(struct inspectors *inspectors)
{
    uint64_t deadline = clock_now() + SECOND;
    struct inspector_process *inspector;

    for_each_running(inspectors, inspector) end_inspector(inspectors, inspector);
    while (waitpid(-1, NULL, WNOHANG) >= 0 && clock_now() < deadline)
        usleep(500);
    vector_deinit(&inspectors->dying);
    cleanup_descriptor(&inspectors->program);
}

static void bury(struct inspectors *inspectors, pid_t pid)
{
    struct inspector_process *inspector;

    for_each_running(inspectors, inspector)
    {
        if (inspector->pid == pid)
            clear(inspector);
    }

    vector_for_each(&inspectors->dying, dead) {
        if (dead->pid != pid)
            continue;
        if (dead->is_stuck)
            devices_count_stuck(&inspectors->files->devices, dead->device, -1);
        *dead = inspectors->dying.items[--inspectors->dying.count];
        return;
    }
}

static void reap(struct inspectors *inspectors)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        bury(inspectors, pid);
}

static struct inspector_process *inspector_at(struct inspectors *inspectors,
                                              struct inspector_place place)
{
    bool is_valid =
        place.role < INSPECTOR_ROLE_COUNT && place.number < roles[place.role].lane_count;

    return is_valid ? &inspectors->running[place.role][place.number] : NULL;
}

int inspectors_start(struct inspectors *inspectors, struct inspector_place place)
{
    struct inspector_process *inspector = inspector_at(inspectors, place);
    if (!inspector)
        return -EINVAL;

    if (inspector->pid)
        end_inspector(inspectors, inspector);
    reap(inspectors);

    AUTO_FREE char *argument =
        memory_format("%s:%u", roles[place.role].name,
                      inspectors->is_bounded ? roles[place.role].memory : UNBOUNDED_MEMORY);
    int socket = spawner_start(inspectors->spawner, inspectors->program, PROGRAM_NAME, argument,
                               &inspector->pid);
    if (socket >= 0) {
        fcntl(socket, F_SETFL, O_NONBLOCK);
        inspector->socket = fcntl(socket, F_DUPFD_CLOEXEC, 0);
        inspector->since = clock_now();
    }
    return socket;
}

void inspectors_describe(const struct inspectors *inspectors, struct collector_status *status)
{
    for (size_t role = 0; role < INSPECTOR_ROLE_COUNT; role++) {
        const struct inspector_process *pair = inspectors->running[role];
        bool newest = pair[1].since > pair[0].since;

        status->inspector_pids[role] = (uint32_t)pair[newest].pid;
        status->older_inspector_pids[role] = (uint32_t)pair[!newest].pid;
    }
}

bool inspectors_check(struct inspectors *inspectors, struct stalled_file stalled)
{
    struct inspector_process *inspector = inspector_at(inspectors, stalled.place);
    const struct file *file = files_get(inspectors->files, stalled.handle);

    if (inspector && inspector->pid)
        inspector->device = file && file->mount ? file->device : 0;
    return file && files_check(inspectors->files, file, clock_now());
}

/* Its socket may be full, if it is stalled. */
static void send_released(struct inspector_process *inspector)
{
    size_t count = MINIMUM(inspector->released.count, (size_t)HANDLES_PER_MESSAGE);

    if (count > 0 && channel_send(inspector->socket, INSPECTOR_RELEASE, inspector->released.items,
                                  count * sizeof(uint32_t)) != -EAGAIN)
        vector_remove(&inspector->released, 0, count);
}

void inspectors_release_files(struct inspectors *inspectors)
{
    struct files *files = inspectors->files;
    struct inspector_process *inspector;

    if (files->released.count == 0)
        return;

    for_each_running(inspectors, inspector)
    {
        vector_append(&inspector->released, files->released.items, files->released.count);
        send_released(inspector);
    }
    files->released.count = 0;
}

/* Frees the memory of a process that has been killed but cannot end. */
static void take_memory_of(pid_t pid)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);

    syscall(SYS_process_mrelease, process, 0);
}

void inspectors_sweep(struct inspectors *inspectors)
{
    struct inspector_process *inspector;

    reap(inspectors);
    for_each_running(inspectors, inspector)
    {
        if (poll(&(struct pollfd){inspector->socket}, 1, 0) > 0)
            end_inspector(inspectors, inspector);
        else
            send_released(inspector);
    }

    /* The device then counts as hung, so that it costs no further inspector. */
    vector_for_each(&inspectors->dying, dead) {
        if (dead->device && !dead->is_stuck && clock_now() > dead->since + DEVICE_PATIENCE) {
            dead->is_stuck = true;
            devices_count_stuck(&inspectors->files->devices, dead->device, 1);
            take_memory_of(dead->pid);
        }
    }
}
