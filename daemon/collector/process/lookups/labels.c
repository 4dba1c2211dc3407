#include "daemon/collector/process/lookups/labels.h"

#include "daemon/collector/process/lookups/command_names.h"
#include "daemon/collector/process/tenants.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/proc/tasks.h"

#define CGROUP_FILE_LIMIT (128U << 10)

/* A token is an address in the kernel, which another cgroup may have later. */
#define TOKEN_LIFETIME (5 * SECOND)

struct label_job {
    struct worker_job job;
    struct process *process;
    uint32_t tid;
    const struct request *request;
    /* The worker fills it. */
    struct process_labels *labels;
    bool has_user_stack;
};

static void run_job(struct worker_job *base)
{
    struct label_job *job = (struct label_job *)base;
    AUTO_BUFFER struct buffer text = {0};

    if (file_read(&text, CGROUP_FILE_LIMIT, "/proc/%u/cgroup", base->pid) == 0)
        cgroup_labels_parse(buffer_text(&text), &job->labels->cgroup);

    if (job->request->variable_count > 0)
        tasks_read_variables(job->tid, job->request->variables, job->request->variable_count,
                             job->labels->variables);
}

static void finish_job(struct worker_job *base, void *context)
{
    struct lookups *lookups = context;
    struct label_job *job = (struct label_job *)base;
    struct process *process = job->process;
    bool is_same_run = processes_is_unchanged(lookups->processes, process->pid, process->since);

    /* After an exec the cgroup still holds, but the variables are the next program's. */
    for (size_t i = 0; !is_same_run && i < VARIABLE_LABEL_LIMIT; i++)
        free(TAKE(job->labels->variables[i]));

    process->is_being_labelled = false;
    if (job->labels->cgroup.cgroup) {
        job->labels->read_at = clock_now();
        process_set_labels(process, job->labels);
        process->lacks_variables = lookups->request->variable_count > 0 && !job->has_user_stack;
    }

    process_labels_release(job->labels);
    process_release(process);
    free(job);
}

/* Only a later sample with the same token shows that the process had not moved when it was read. */
static void offer_labels(struct lookups *lookups, struct process_labels *labels,
                         const struct sample_record *sample)
{
    struct process_labels **recent = &lookups->recent_labels[labels->token % RECENT_LABELS];

    if (labels->is_offered || sample->time <= labels->read_at)
        return;

    labels->is_offered = true;
    process_labels_release(*recent);
    *recent = process_labels_retain(labels);
}

/* Takes the labels of another process in the same cgroup, which serves even for one that is gone.
 */
static bool borrow_labels(struct lookups *lookups, struct process *process,
                          const struct sample_record *sample)
{
    struct process_labels *recent =
        lookups->recent_labels[sample->task.cgroup_token % RECENT_LABELS];

    if (lookups->request->variable_count > 0 || !recent ||
        recent->token != sample->task.cgroup_token ||
        sample->time > recent->read_at + TOKEN_LIFETIME)
        return false;

    process_set_labels(process, recent);
    return true;
}

static void read_labels(struct lookups *lookups, struct process *process,
                        const struct sample_record *sample)
{
    struct label_job *job = NEW(struct label_job);

    *job = (struct label_job){
        {run_job, finish_job, process->pid, tenants_key(process, sample->task.user)},
        process_retain(process),
        sample->task.tid,
        lookups->request,
        process_labels_retain(NEW(struct process_labels))};
    job->labels->token = sample->task.cgroup_token;
    job->has_user_stack = sample->flags & SAMPLE_HAS_USER_STACK;
    process->labelled_at = clock_now();

    process->is_being_labelled = true;
    if (workers_submit(lookups->workers, &job->job))
        finish_job(&job->job, lookups);
}

bool labels_need(struct lookups *lookups, struct process *process,
                 const struct sample_record *sample)
{
    /* Within execve there is no environment to read yet. */
    bool wants_variables = process->lacks_variables && (sample->flags & SAMPLE_HAS_USER_STACK);

    if (process->labels && process->labels->token == sample->task.cgroup_token &&
        !wants_variables) {
        offer_labels(lookups, process->labels, sample);
        return command_names_need(lookups, process, sample);
    }

    if (!process->is_being_labelled && sample->time > process->labelled_at &&
        !borrow_labels(lookups, process, sample))
        read_labels(lookups, process, sample);
    return command_names_need(lookups, process, sample) && !process->is_being_labelled;
}
