#include "daemon/collector/sources/resident/census.h"

#include "daemon/collector/kernel/targets.h"
#include "daemon/collector/process/tenants.h"
#include "daemon/collector/sources/resident/scan.h"
#include "lib/base/text.h"
#include "lib/proc/command_name.h"
#include "lib/proc/tasks.h"
#include "lib/profile/builder.h"
#include "lib/profile/overrun.h"

#define RESIDENT_MARKER "[resident memory]"

/* How late we may learn that a process was moved to another cgroup while it slept. */
#define DESCRIPTION_LIFETIME (300 * SECOND)
/* Samples' own lookups must not queue behind thousands of these. */
#define NAMING_JOBS_PER_TENANT 16
#define LABELS_SIZE_LIMIT (16U << 20)
#define RESOURCE "the labels of resident memory"

struct counted_process {
    struct scanned_size size;
    uint32_t user;
    char comm[COMM_SIZE];
    /* Never NULL. */
    struct process_labels *labels;
    /* Each may be NULL. */
    char *program;
    char *name;
    /* What its user is charged for those three, and whether they were cut to fit. */
    size_t label_size;
    bool is_cut;

    /* When the scans began that last found it, last described it, and last had it named. */
    uint64_t found_at;
    uint64_t described_at;
    uint64_t named_at;
    bool is_being_named;
    /* Its job has yet to be submitted. */
    bool is_queued;
};

struct scan_job {
    struct worker_job job;
    struct census *census;
    const struct request *request;
    int targets_map;
    uint64_t began_at;

    struct scan scan;
    size_t left_out_count;
    uint64_t cost;
};

struct naming_job {
    struct worker_job job;
    struct census *census;
    const struct request *request;
    uint32_t task;
    uint64_t named_at;

    char *program;
    char *name;
    char *variables[VARIABLE_LABEL_LIMIT];
};

/* As tenants_name does. */
static const char *service_of(const struct counted_process *process)
{
    if (process->labels->cgroup.service)
        return process->labels->cgroup.service;
    return process->name ?: process->program ? text_base_name(process->program) : "unknown";
}

static struct tenant_labels tenant_of(const struct counted_process *process)
{
    const struct cgroup_labels *cgroup = &process->labels->cgroup;

    return (struct tenant_labels){service_of(process), cgroup->cgroup, cgroup->container_id,
                                  process->user};
}

static size_t size_of_text(const char *text)
{
    return text ? strlen(text) : 0;
}

static void refund_labels(struct census *census, struct counted_process *process)
{
    holdings_change(&census->label_sizes, process->user, -(ssize_t)process->label_size);
    process->label_size = 0;
}

/* A user that is over its share keeps only the labels that are always short. */
static void charge_labels(struct census *census, struct counted_process *process)
{
    struct process_labels *labels = process->labels;

    if (!holdings_may_add(&census->label_sizes, process->user, LABELS_SIZE_LIMIT)) {
        process->is_cut = true;
        free(TAKE(process->program));
        free(TAKE(labels->cgroup.cgroup));
        for (size_t i = 0; i < VARIABLE_LABEL_LIMIT; i++)
            free(TAKE(labels->variables[i]));
    }

    process->label_size = size_of_text(process->program) + size_of_text(labels->cgroup.cgroup);
    for (size_t i = 0; i < VARIABLE_LABEL_LIMIT; i++)
        process->label_size += size_of_text(labels->variables[i]);
    holdings_change(&census->label_sizes, process->user, (ssize_t)process->label_size);
}

static void drop(struct census *census, struct counted_process *process)
{
    map_remove(&census->processes, process->size.pid);
    refund_labels(census, process);
    process_labels_release(process->labels);
    free(process->program);
    free(process->name);
    free(process);
}

static void run_naming_job(struct worker_job *base)
{
    struct naming_job *job = (struct naming_job *)base;
    const struct request *request = job->request;

    job->program = tasks_read_program(job->task);
    job->name = command_name_read(job->task);
    if (request->variable_count > 0)
        tasks_read_variables(job->task, request->variables, request->variable_count,
                             job->variables);
}

static void take_names(struct census *census, struct counted_process *process,
                       struct naming_job *job)
{
    refund_labels(census, process);
    free(process->program);
    free(process->name);
    process->program = TAKE(job->program);
    process->name = TAKE(job->name);
    for (size_t i = 0; i < VARIABLE_LABEL_LIMIT; i++) {
        free(process->labels->variables[i]);
        process->labels->variables[i] = TAKE(job->variables[i]);
    }
    charge_labels(census, process);

    process->is_being_named = false;
    census->awaited_count -= process->named_at == census->began_at;
}

static void finish_naming_job(struct worker_job *base, void *context)
{
    struct naming_job *job = (struct naming_job *)base;
    struct census *census = job->census;
    struct counted_process *process = map_get(&census->processes, base->pid);

    (void)context;
    holdings_change(&census->naming, base->tenant, -1);
    census->may_start_naming = true;
    if (process && process->is_being_named && process->named_at == job->named_at)
        take_names(census, process, job);

    for (size_t i = 0; i < VARIABLE_LABEL_LIMIT; i++)
        free(job->variables[i]);
    free(job->program);
    free(job->name);
    free(job);
}

/* Returns false if its tenant has too many jobs already. */
static bool start_naming(struct census *census, struct counted_process *process)
{
    struct tenant_labels labels = tenant_of(process);

    /* Its program is not known yet, and root's programs are tenants of their own. */
    labels.program = process->labels->cgroup.service ?: process->comm;
    uint64_t tenant = tenants_key_of_labels(&labels);
    if (holdings_of(&census->naming, tenant) >= NAMING_JOBS_PER_TENANT)
        return false;

    struct naming_job *job = NEW(struct naming_job);
    *job = (struct naming_job){{run_naming_job, finish_naming_job, process->size.pid, tenant},
                               census,
                               census->parts->request,
                               process->size.task,
                               process->named_at};
    if (workers_submit(census->parts->workers, &job->job)) {
        free(job);
        return false;
    }
    holdings_change(&census->naming, tenant, 1);
    process->is_queued = false;
    return true;
}

void census_advance(struct census *census)
{
    struct number_list *unnamed = &census->unnamed;

    if (!census->may_start_naming)
        return;

    size_t kept = 0;
    vector_for_each(unnamed, pid) {
        struct counted_process *process = map_get(&census->processes, *pid);

        if (!start_naming(census, process))
            unnamed->items[kept++] = *pid;
    }
    unnamed->count = kept;
    census->may_start_naming = false;
}

/* Whether the pid may have come to mean another program since a time. */
static bool may_be_replaced(const struct census *census, uint32_t pid, uint64_t time)
{
    const struct processes *processes = census->parts->processes;
    const struct process *latest = map_get(&processes->by_pid, pid);

    return processes->blind_until > time || (latest && latest->since > time);
}

/* A process that has not run has the same user and name. */
static bool is_description_fresh(const struct census *census, const struct counted_process *process,
                                 uint64_t now)
{
    const struct process *latest = map_get(&census->parts->processes->by_pid, process->size.pid);

    if (may_be_replaced(census, process->size.pid, process->described_at))
        return false;
    return now < process->described_at + DESCRIPTION_LIFETIME &&
           (!process->size.task || !latest || latest->last_active <= process->described_at);
}

static void take_description(struct census *census, struct counted_process *process,
                             struct scanned_process *found)
{
    refund_labels(census, process);
    process->user = found->user;
    memcpy(process->comm, found->comm, COMM_SIZE);
    cgroup_labels_deinit(&process->labels->cgroup);
    process->labels->cgroup = found->cgroup;
    found->cgroup = (struct cgroup_labels){0};
    process->described_at = census->began_at;
    charge_labels(census, process);
}

static void take_process(struct census *census, struct scanned_process *found)
{
    uint32_t pid = found->size.pid;
    struct counted_process *process = map_get(&census->processes, pid);

    /* One that moves between cgroups can be listed twice. */
    if (process && process->found_at == census->began_at)
        return;

    /* A name must not outlive its program. */
    if (process && found->is_described && may_be_replaced(census, pid, process->described_at))
        drop(census, TAKE(process));

    if (!process) {
        process = NEW(struct counted_process);
        process->labels = process_labels_retain(NEW(struct process_labels));
        map_set(&census->processes, pid, process);
    }

    vector_push(&census->pids, pid);
    process->size = found->size;
    process->found_at = census->began_at;
    if (found->is_described)
        take_description(census, process, found);

    /* Within execve there is no name to read yet, so a later scan tries again. */
    if (found->is_described && found->size.task && !process->name && !process->is_being_named) {
        process->is_being_named = process->is_queued = true;
        process->named_at = census->began_at;
        census->awaited_count++;
    }
    if (process->is_queued)
        vector_push(&census->unnamed, pid);
}

static void run_scan_job(struct worker_job *base)
{
    struct scan_job *job = (struct scan_job *)base;
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    AUTO_VECTOR struct number_list pids = {0};

    targets_list_running(job->request, job->targets_map, &pids);
    job->left_out_count = pids.count - MINIMUM(pids.count, (size_t)PROCESS_LIMIT);
    pids.count -= job->left_out_count;
    scan_run(&job->scan, &pids);
    job->cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
}

static void finish_scan_job(struct worker_job *base, void *context)
{
    struct scan_job *job = (struct scan_job *)base;
    struct census *census = job->census;
    struct counted_process *process;

    (void)context;
    census->is_scanning = false;
    census->began_at = job->began_at;
    census->ended_at = clock_now();
    census->cost = job->cost;
    census->pids.count = census->unnamed.count = census->awaited_count = 0;
    census->may_start_naming = true;
    census->parts->incidents->counts[LOSS_RESIDENT_UNREAD] += job->left_out_count;

    vector_for_each(&job->scan.found, found)
        take_process(census, found);
    map_for_each(&census->processes, process) {
        if (process->found_at != census->began_at)
            drop(census, process);
    }

    scan_deinit(&job->scan);
    free(job);
}

void census_scan(struct census *census)
{
    const struct source_parts *parts = census->parts;
    const struct counted_process *process;

    if (census->is_scanning)
        return;

    struct scan_job *job = NEW(struct scan_job);
    *job = (struct scan_job){{run_scan_job, finish_scan_job},
                             census,
                             parts->request,
                             parts->processes->targets.descriptor,
                             clock_now()};
    map_for_each(&census->processes, process) {
        if (is_description_fresh(census, process, job->began_at))
            vector_push(&job->scan.known, process->size);
    }

    census->is_scanning = true;
    workers_submit_always(parts->workers, &job->job);
}

static struct profile_total describe(const struct census *census,
                                     const struct counted_process *process, struct slice *slice)
{
    struct profile *profile = slice->profile;
    struct tenant_labels tenant = tenant_of(process);
    enum detail detail = ledger_admit(&slice->ledger, profile, &tenant);

    if (detail >= DETAIL_PROGRAM)
        return budgets_add_folded(profile, &tenant, detail);
    if (process->is_cut)
        profile_add_overrun(profile, tenant.program, RESOURCE, CUT_PROCESS_LABELS);

    uint32_t labels =
        recorder_add_process_labels(profile, process->size.pid, process->user, process->comm);
    return (struct profile_total){
        .stack = profile_add_marker(profile, 0, RESIDENT_MARKER),
        .labels = recorder_add_service_labels(census->parts->recorder, profile, labels,
                                              process->program, tenant.program, process->labels),
    };
}

void census_add_totals(const struct census *census, struct slice *slice)
{
    vector_for_each(&census->pids, pid) {
        const struct counted_process *process = map_get(&census->processes, *pid);
        if (process->size.bytes == 0)
            continue;

        struct profile_total total = describe(census, process, slice);
        total.stream = slice->streams[SOURCE_RSS];
        total.count = 1;
        total.value = process->size.bytes;
        profile_add_total(slice->profile, total);
    }
}
