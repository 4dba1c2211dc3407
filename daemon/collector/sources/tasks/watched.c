#include "daemon/collector/sources/tasks/watched.h"

#include "lib/base/file.h"
#include "lib/proc/tasks.h"

#define SEARCH_LIMIT 16

struct opening_job {
    struct worker_job job;
    /* NULL if it has been destroyed meanwhile. */
    struct watched *watched;

    int memory;
    int error;
    struct task_status status;
    char comm[COMM_SIZE];
};

struct watched *watched_create(struct process *process, const struct task_identity *task)
{
    struct watched *watched = NEW(struct watched);

    *watched = (struct watched){process, .task = *task, .memory = -1};
    return watched;
}

void watched_drop_notes(struct watched *watched, struct files *files)
{
    if (watched->notes)
        vector_push(&files->released, watched->notes);
    watched->notes = 0;
}

void watched_destroy(struct watched *watched, struct files *files)
{
    if (watched->opening)
        watched->opening->watched = NULL;
    watched_drop_notes(watched, files);
    cleanup_descriptor(&watched->memory);
    process_release(watched->process);
    free(watched);
}

bool watched_has_ended(const struct watched *watched)
{
    return watched->process->until != FOREVER || watched->process->has_exited;
}

/*
 * Labels are read again whenever the token differs, and shared between processes that have the same
 * one. So a token from BPF is repeated, and otherwise there is a new one for each opening.
 */
struct sample_record watched_record(const struct watched *watched, uint64_t time)
{
    const struct process_labels *labels = watched->process->labels;
    struct sample_record record = {
        .time = time, .task = watched->task, .flags = SAMPLE_HAS_USER_STACK};

    if (labels && !(labels->token & PROCESS_OWN_TOKEN))
        record.task.cgroup_token = labels->token;
    else
        record.task.cgroup_token =
            PROCESS_OWN_TOKEN | hash_mix(watched->opened_at, watched->task.pid);
    return record;
}

static void run_job(struct worker_job *base)
{
    struct opening_job *job = (struct opening_job *)base;
    AUTO_BUFFER struct buffer comm = {0};

    job->memory = tasks_open_memory(base->pid, base->pid);
    job->error = MINIMUM(job->memory, 0) ?: tasks_read_status(base->pid, &job->status) ?: file_read(&comm, 4UL * COMM_SIZE, "/proc/%u/comm", base->pid);
    if (comm.count > 0)
        memcpy(job->comm, comm.items, MINIMUM(comm.count, (size_t)COMM_SIZE) - 1);
}

static void finish_job(struct worker_job *base, void *context)
{
    struct opening_job *job = (struct opening_job *)base;
    struct watched *watched = job->watched;

    (void)context;
    if (watched) {
        watched->opening = NULL;
        /* After an exit or an exec, the pid leads to other memory. */
        watched->opening_error = watched_has_ended(watched) ? -ESRCH : job->error;
    }
    if (watched && !watched->opening_error && watched->stage == WATCHED_PREPARING) {
        watched->memory = TAKE_DESCRIPTOR(job->memory);
        watched->task.user = job->status.user;
        watched->own_pid = job->status.own_pid ?: watched->task.pid;
        memcpy(watched->task.comm, job->comm, COMM_SIZE);
    }
    cleanup_descriptor(&job->memory);
    free(job);
}

void watched_open(struct watched *watched, struct workers *workers)
{
    struct opening_job *job = NEW(struct opening_job);

    *job = (struct opening_job){
        {run_job, finish_job, watched->task.pid, tenants_key(watched->process, watched->task.user)},
        watched,
        -1,
        -EAGAIN};
    watched->opening = job;
    watched->opened_at = clock_now();
    if (workers_submit(workers, &job->job))
        finish_job(&job->job, NULL);
}

const struct mapping *watched_find_mapping(const struct watched *watched)
{
    const struct mapping_list *mappings = &watched->process->space->current;
    size_t index =
        vector_partition_point(mappings, mapping, mapping->end <= watched->searched_until);

    for (; index < mappings->count && watched->searched_count < SEARCH_LIMIT; index++) {
        if (mappings->items[index].file &&
            attachments_is_likely(watched->process, &mappings->items[index]))
            return &mappings->items[index];
    }
    return NULL;
}

void watched_pass_mapping(struct watched *watched, uint64_t end)
{
    watched->searched_until = end;
    watched->searched_count++;
}
