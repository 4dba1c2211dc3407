#include "daemon/collector/process/lookups/lookups.h"

#include "daemon/collector/process/tenants.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/ipc/collector_messages.h"
#include "lib/proc/copied_code.h"
#include "lib/proc/maps.h"
#include "lib/proc/opener.h"
#include "lib/proc/tasks.h"

#define RETRY_OPENING_AFTER (200 * MILLISECOND)
#define RETRY_MAPPINGS_AFTER (5 * SECOND)

struct process_job {
    struct worker_job job;
    struct process *process;
    uint32_t tid;
    struct maps_budget *budget;
    /* The process is over its share, so its tenant pays for the time. */
    bool is_repeat;

    struct mapping_list mappings;
    size_t size;
    bool is_cut;
    char *program;
};

struct file_job {
    struct worker_job job;
    /* Keeps the query's path alive. The worker touches nothing else of it. */
    struct mapped_file *mapped;
    struct mapped_file_query query;
    /* Its process is a reference. */
    struct file_user user;
    bool may_wrap;

    struct opening opening;
};

void lookups_init(struct lookups *lookups, const struct request *request, struct workers *workers,
                  struct spawner *spawner, struct processes *processes, struct files *files)
{
    *lookups = (struct lookups){request, workers, processes, files};
    refused_files_init(&lookups->refused, files, workers, spawner);
}

/* Counts a mapping or a suspected copy against the budget. */
static bool has_room(struct process_job *job, const struct mapped_file *file)
{
    size_t size = sizeof(struct mapping) + mapped_file_size(file);

    job->is_cut = job->is_cut || !maps_budget_take(job->budget, &job->size, size);
    return !job->is_cut;
}

/* Marks the anonymous code, from index `first` on, that may be a copy of the entry's file. */
static void suspect_copies(struct process_job *job, size_t first, const struct maps_entry *entry,
                           const char *path)
{
    struct mapping_list *mappings = &job->mappings;
    struct mapping above = {entry->begin, entry->end, entry->begin - entry->offset};

    for (struct mapping *code = mappings->items + first; code < mappings->items + mappings->count;
         code++) {
        if (code->file || !copied_code_is_plausible(code, &above))
            continue;

        struct mapped_file *original = mapped_file_create(path, entry->device, entry->inode);
        code->copy = original && has_room(job, original) ? suspected_copy_create(original) : NULL;
        code->bias = above.bias;
        mapped_file_release(original);
    }
}

static void read_task(struct process_job *job, uint32_t task)
{
    AUTO_FREE char *root = tasks_read_link(task, "root");
    AUTO_FREE char *program = tasks_read_link(task, "exe");
    AUTO_MAPS struct maps_reader maps;
    struct maps_entry entry;
    size_t first_after_file = 0;

    maps_reader_init(&maps, task);
    while (!job->is_cut && maps_next(&maps, &entry)) {
        if (entry.inode && first_after_file < job->mappings.count) {
            suspect_copies(job, first_after_file, &entry, tasks_path_within(root, entry.name));
            first_after_file = job->mappings.count;
        }
        if (!entry.is_executable)
            continue;

        struct mapping mapping = {
            .begin = entry.begin,
            .end = entry.end,
            .bias = entry.begin - entry.offset,
            .file =
                mapped_file_create(tasks_path_within(root, entry.name), entry.device, entry.inode),
        };
        if (has_room(job, mapping.file))
            vector_push(&job->mappings, mapping);
        else
            mapped_file_release(mapping.file);
    }

    if (program && !job->program)
        job->program = memory_copy_string(tasks_path_within(root, program));
}

static bool is_out_of_time(const struct process_job *job)
{
    return job->is_repeat && !maps_budget_has_time(job->budget, job->job.tenant, clock_now());
}

static void pay_since(const struct process_job *job, uint64_t cpu_time)
{
    if (job->is_repeat)
        maps_budget_spend(job->budget, job->job.tenant,
                          clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time, clock_now());
}

static void run_process_job(struct worker_job *base)
{
    struct process_job *job = (struct process_job *)base;
    uint64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);

    if (is_out_of_time(job))
        return;

    /* Either may have exited while the process lives on. */
    read_task(job, job->tid);
    if (job->mappings.count == 0 && job->tid != base->pid)
        read_task(job, base->pid);
    pay_since(job, cpu_time);
}

static void finish_process_job(struct worker_job *base, void *context);

static void inspect(struct lookups *lookups, struct process *process, uint64_t tenant, uint32_t pid,
                    uint32_t tid)
{
    struct process_job *job = NEW(struct process_job);

    job->job = (struct worker_job){run_process_job, finish_process_job, pid, tenant};
    job->process = process;
    job->tid = tid;
    job->budget = &lookups->maps_budget;
    job->is_repeat = process->is_shed || process->is_cut;

    process->inspected_at = clock_now();
    process->moved_end = 0;
    if (is_out_of_time(job) || workers_submit(lookups->workers, &job->job)) {
        free(job);
        return;
    }
    process_retain(process)->is_being_inspected = true;
}

/* A child that is gone, or runs another program by now, had the mappings of its parent. */
static void inspect_parent(struct lookups *lookups, struct process *process, uint64_t tenant)
{
    if (process->is_copy_of_parent && !process->is_complete)
        inspect(lookups, process, tenant, process->parent_pid, process->parent_pid);
}

static bool has_files(const struct mapping_list *mappings)
{
    vector_for_each(mappings, mapping) {
        if (mapping->file)
            return true;
    }
    return false;
}

/*
 * `source` is the process that they were read from. What a parent mapped later is not its child's.
 * Returns false if some were left out because code was moved while they were being read.
 */
static bool fill_mappings(struct process *process, const struct process *source,
                          const struct mapping_list *mappings)
{
    bool is_complete = true;

    vector_for_each(mappings, mapping) {
        const struct mapping *known =
            address_space_find(source->space, mapping->begin, clock_now());

        if (mapping->begin < process->moved_end && process->moved_begin < mapping->end)
            is_complete = false;
        else if (source == process || !known || known->since <= process->since)
            address_space_fill(&process->space, mapping);
    }
    process->view.is_dirty |= process->view.outline != NULL;
    return is_complete;
}

/* The records are up to date, so they show whether /proc spoke of this same process. */
static bool is_trusted(const struct process_job *job, const struct processes *processes)
{
    const struct process *process = job->process;
    const struct process *source = map_get(&processes->by_pid, job->job.pid);
    /* Every change since this time must still be known. */
    uint64_t time = source == process ? process->inspected_at : process->since;

    return processes_is_unchanged(processes, job->job.pid, process->since) &&
           process->known_since <= time && source->known_since <= time;
}

static void finish_process_job(struct worker_job *base, void *context)
{
    struct lookups *lookups = context;
    struct process_job *job = (struct process_job *)base;
    struct process *process = job->process;
    uint64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);

    process->is_being_inspected = false;
    process->is_cut |= job->is_cut;
    if (has_files(&job->mappings) && is_trusted(job, lookups->processes)) {
        process->is_shed = false;
        process->is_cut = job->is_cut;
        process->is_complete =
            fill_mappings(process, map_get(&lookups->processes->by_pid, base->pid), &job->mappings);
        if (!process->program)
            process->program = TAKE(job->program);
    } else if (base->pid == process->pid) {
        inspect_parent(lookups, process, base->tenant);
    }

    mapping_list_deinit(&job->mappings);
    maps_budget_give_back(job->budget, job->size);
    processes_note_growth(lookups->processes, process, job->size);
    pay_since(job, cpu_time);
    process_release(process);
    free(job->program);
    free(job);
}

bool lookups_need_process(struct lookups *lookups, struct process *process,
                          const struct sample_record *sample)
{
    bool is_worth_trying = process->inspected_at == 0 || ((sample->flags & SAMPLE_HAS_USER_STACK) &&
                                                          sample->time > process->inspected_at);

    if (!process->is_complete && !process->is_being_inspected && is_worth_trying) {
        uint64_t tenant = tenants_key(process, sample->task.user);

        if (process->until == FOREVER)
            inspect(lookups, process, tenant, process->pid, sample->task.tid);
        else
            inspect_parent(lookups, process, tenant);
    }
    return process->is_complete || !process->is_being_inspected;
}

bool lookups_need_fresh_mappings(struct lookups *lookups, struct process *process,
                                 const struct sample_record *sample)
{
    if (!process->is_being_inspected && process->until == FOREVER &&
        sample->time > process->inspected_at + RETRY_MAPPINGS_AFTER)
        inspect(lookups, process, tenants_key(process, sample->task.user), process->pid,
                sample->task.tid);
    return !process->is_being_inspected;
}

/* Only a call on the very file shows that its device hangs. A process or a path may hang too. */
static void run_file_job(struct worker_job *base)
{
    struct file_job *job = (struct file_job *)base;
    struct opening *opening = &job->opening;
    int located = opener_locate_mapped(&job->query);

    worker_job_set_on_device(base, located >= 0 && opener_is_on_device(located, base->device));
    opening->descriptor = located < 0 ? located : opener_open_located(located, &job->query);
    if (opening->descriptor < 0) {
        worker_job_set_on_device(base, false);
        opening->descriptor = opener_open_by_path(&job->query, opening->descriptor);
    }

    if (opening->descriptor >= 0 && file_identity_read(opening->descriptor, &opening->identity))
        cleanup_descriptor(&opening->descriptor);
    if (opening->descriptor >= 0) {
        opening->root = opener_open_foreign_root(&job->query);
        opening_complete(opening, job->may_wrap);
    }
}

static void finish_file_job(struct worker_job *base, void *context)
{
    struct lookups *lookups = context;
    struct file_job *job = (struct file_job *)base;
    struct mapped_file *mapped = job->mapped;
    uint64_t now = clock_now();

    mapped->is_opening = false;
    mapped->is_refused = job->opening.descriptor == -EACCES;
    if (!mapped->is_refused)
        mapped->tried_at = now;
    if (job->opening.descriptor >= 0)
        mapped->handle = files_add(lookups->files, &job->opening, job->user, now);

    mapped_file_release(mapped);
    process_release(job->user.process);
    free(job);
}

struct file *lookups_open_file(const struct lookups *lookups, const struct mapping *mapping)
{
    return mapping->file ? files_get_open(lookups->files, mapping->file->handle) : NULL;
}

static void open_mapping(struct lookups *lookups, struct process *process,
                         const struct sample_record *sample, const struct mapping *mapping,
                         uint64_t address)
{
    struct mapped_file_query query = {
        .pid = process->pid,
        .tid = sample->task.tid,
        .parent_pid = process->parent_pid,
        .begin = mapping->begin,
        .end = mapping->end,
        .address = address,
        .device = mapping->file->device,
        .inode = mapping->file->inode,
        .path = mapping->file->path,
        .used_at = clock_to_unix(sample->time),
    };
    struct file_user user = {process, sample->task.user, query.device,
                             text_starts_with(query.path, "/usr/")};

    devices_meet(&lookups->files->devices, query.device, process->pid, sample->time);
    if (mapping->file->is_refused) {
        refused_files_read(&lookups->refused, user, mapping->file, &query);
        return;
    }

    struct file_job *job = NEW(struct file_job);
    *job = (struct file_job){
        {run_file_job, finish_file_job, process->pid, tenants_key(process, user.id), query.device},
        mapping->file,
        query,
        user,
        files_may_wrap(lookups->files),
        NO_OPENING};
    if (workers_submit(lookups->workers, &job->job)) {
        free(job);
        return;
    }
    process_retain(process);
    mapped_file_retain(mapping->file)->is_opening = true;
}

bool lookups_need_file(struct lookups *lookups, struct process *process,
                       const struct sample_record *sample, const struct mapping *mapping,
                       uint64_t address)
{
    struct mapped_file *mapped = mapping->file;
    if (!mapped)
        return true;

    if (mapped->path[0] != '/') {
        mapped->handle = sample->flags & SAMPLE_32_BIT ? 0 : FILE_VDSO;
        return true;
    }

    struct file *file = lookups_open_file(lookups, mapping);
    if (file)
        file->last_used = MAXIMUM(file->last_used, sample->time);

    /* A file whose mount has no process left is opened again through one that lives. */
    bool is_to_move = file && file->leaving_since && !process->has_exited;
    if ((file && !is_to_move) || devices_is_hung(&lookups->files->devices, mapped->device) ||
        (mapped->is_refused && !refused_files_may_try(&lookups->refused, mapped->device)))
        return true;

    bool is_due = sample->time > mapped->tried_at + RETRY_OPENING_AFTER;
    if (!mapped->is_opening && is_due)
        open_mapping(lookups, process, sample, mapping, address);
    if (file)
        return true;

    /* A refused file may have to wait for another to be read. */
    return !mapped->is_opening &&
           !(mapped->is_refused && is_due && lookups->refused.reading.count > 0);
}

struct walk_mapping lookups_describe(const struct lookups *lookups, struct process *process,
                                     const struct mapping *mapping)
{
    if (mapping->file)
        return (struct walk_mapping){mapping->begin, mapping->end, mapping->bias,
                                     mapping->file->handle};

    if (!process->anonymous_handle)
        process->anonymous_handle = ++lookups->files->last_handle;
    return (struct walk_mapping){mapping->begin, mapping->end, 0, process->anonymous_handle, true};
}
