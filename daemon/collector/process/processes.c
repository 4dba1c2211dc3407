#include "daemon/collector/process/processes.h"

#include <signal.h>
#include <stdio.h>

#include "daemon/collector/process/tenants.h"

#define KEEP_IDLE (120 * SECOND)

void processes_init(struct processes *processes, struct kernel_map walk_tables,
                    struct kernel_map targets)
{
    *processes = (struct processes){.tables.map = walk_tables, .targets = targets};
}

static struct process *create_process(struct processes *processes, uint32_t pid, uint64_t since,
                                      uint64_t until)
{
    struct process *process = NEW(struct process);

    process->references = 1;
    process->pid = pid;
    process->since = since;
    process->until = until;
    process->last_active = since;
    process->space = address_space_create();
    LIST_INSERT_HEAD(&processes->all, process, in_all);
    processes->size += shedding_take_growth(process);
    return process;
}

static void end_process(struct processes *processes, struct process *process, uint64_t time)
{
    process->until = MINIMUM(process->until, time);
    walk_tables_withdraw(&processes->tables, process->pid, &process->view);
}

static struct process *begin_process(struct processes *processes, uint32_t pid, uint64_t time)
{
    struct process *process = create_process(processes, pid, time, FOREVER);

    process->earlier = map_get(&processes->by_pid, pid);
    if (process->earlier)
        end_process(processes, process->earlier, time);
    map_set(&processes->by_pid, pid, process);
    return process;
}

static struct process *current_process(struct processes *processes, uint32_t pid, uint64_t time)
{
    struct process *process = map_get(&processes->by_pid, pid);

    if (!process || process->until != FOREVER) {
        process = begin_process(processes, pid, processes->blind_until);
        process->known_since = processes->dropped_until;
    }
    process->last_active = MAXIMUM(process->last_active, time);
    return process;
}

static void drop_process(struct processes *processes, struct process *process)
{
    uint32_t pid = process->pid;

    /* The sweep of the whole map is too slow for a target that starts thousands a second. */
    if (process->has_exited && kill((pid_t)pid, 0) && errno == ESRCH)
        kernel_map_remove(&processes->targets, &pid);

    end_process(processes, process, clock_now());
    map_remove(&processes->by_pid, pid);
    process_release(process);
}

static void drop_marked(struct processes *processes)
{
    struct process *latest;

    map_for_each(&processes->by_pid, latest) {
        for (struct process **link = &latest->earlier; *link;) {
            struct process *earlier = *link;

            if (earlier->is_to_be_dropped) {
                *link = TAKE(earlier->earlier);
                process_release(earlier);
            } else {
                link = &earlier->earlier;
            }
        }

        if (latest->is_to_be_dropped) {
            processes->dropped_until = MAXIMUM(processes->dropped_until, latest->known_since);
            drop_process(processes, latest);
        }
    }
}

static void make_room(struct processes *processes)
{
    if (processes->size <= PROCESSES_SIZE_LIMIT)
        return;

    /* What was shared is freed only with its last user, so one round may not be enough. */
    while (shedding_shed(&processes->all, &processes->tables, map_bytes(&processes->by_pid),
                         &processes->size))
        drop_marked(processes);
}

void processes_note_growth(struct processes *processes, struct process *process, size_t file_size)
{
    processes->size += shedding_take_growth(process) + file_size;
    make_room(processes);
}

static uint64_t tenant_to_inherit(const struct process *process)
{
    return process->is_sampled ? tenants_key(process, process->user) : process->inherited_tenant;
}

static void inherit(struct process *child, const struct process *parent)
{
    address_space_release(child->space);
    child->space = address_space_retain(parent->space);
    child->is_complete = parent->is_complete;
    child->program = parent->program ? memory_copy_string(parent->program) : NULL;
    child->name.read = parent->name.read ? memory_copy_string(parent->name.read) : NULL;
    memcpy(child->name.at_exec, parent->name.at_exec, COMM_SIZE);
    child->parent_pid = parent->pid;
    child->is_copy_of_parent = true;
    if (parent->runtimes.count > 0)
        vector_append(&child->runtimes, parent->runtimes.items, parent->runtimes.count);
    child->lacks_variables = parent->lacks_variables;
    process_set_labels(child, parent->labels);
    child->inherited_tenant = tenant_to_inherit(parent);
    child->is_shed = parent->is_shed;
    child->is_cut = parent->is_cut;
}

void processes_fork(struct processes *processes, uint32_t pid, uint32_t parent_pid, uint64_t time)
{
    struct process *child = begin_process(processes, pid, time);

    /* A parent outside our namespace is never read. */
    if ((int32_t)parent_pid > 0)
        inherit(child, current_process(processes, parent_pid, time));
    processes_note_growth(processes, child, 0);
}

void processes_exec(struct processes *processes, uint32_t pid, const char *comm, uint64_t time)
{
    const struct process *before = current_process(processes, pid, time);
    struct process *process = begin_process(processes, pid, time);

    snprintf(process->name.at_exec, COMM_SIZE, "%s", comm);
    process->parent_pid = before->parent_pid;
    process->inherited_tenant = tenant_to_inherit(before);
    process->is_complete = true;
    make_room(processes);
}

void processes_exit(struct processes *processes, uint32_t pid, uint64_t time)
{
    /* Only its main thread has. If others go on, their samples keep it here. */
    current_process(processes, pid, time)->has_exited = true;
    make_room(processes);
}

static void evict(struct processes *processes, struct process *process,
                  const struct mapping *mapping)
{
    walk_view_evict(&process->view, &processes->tables, mapping);

    /* BPF had a table until the shedding, and we no longer know whether this made it wrong. */
    if (process->is_sampled && mapping->since <= process->shed_at)
        process->known_since = process->shed_at;
}

int processes_map(struct processes *processes, uint32_t pid, const struct mapping *mapping)
{
    struct process *process = current_process(processes, pid, mapping->since);

    /* The kernel maps the program before anything else. */
    if (!process->program && process->is_complete && mapping->file)
        process->program = memory_copy_string(mapping->file->path);

    int error = address_space_map(&process->space, mapping);
    evict(processes, process, mapping);
    walk_tables_publish(&processes->tables, pid, process->stamp, &process->view, process->space,
                        process_loop_hints(process));
    processes_note_growth(processes, process, mapped_file_size(mapping->file));
    return error;
}

static bool is_of_moved_file(const struct mapping *mapping, const struct move_record *move)
{
    return mapping && mapping->file && mapping->file->device == move->device &&
           mapping->file->inode == move->inode;
}

int processes_move(struct processes *processes, const struct move_record *move)
{
    struct process *process = current_process(processes, move->pid, move->time);
    const struct mapping *source = address_space_find(process->space, move->source, move->time);
    const struct mapping *there = address_space_find(process->space, move->begin, move->time);
    struct mapping moved = {move->begin, move->end, move->begin - move->page_offset * getpagesize(),
                            move->time};

    process->moved_begin =
        process->moved_end ? MINIMUM(process->moved_begin, move->begin) : move->begin;
    process->moved_end = MAXIMUM(process->moved_end, move->end);

    /* The record has no path, so the file must be one that we know. */
    if (is_of_moved_file(source, move))
        moved.file = mapped_file_retain(source->file);
    else if (is_of_moved_file(there, move) && there->bias == moved.bias)
        moved.file = mapped_file_retain(there->file);

    if (moved.file || move->is_anonymous) {
        int error = processes_map(processes, move->pid, &moved);

        mapped_file_release(moved.file);
        return error;
    }

    evict(processes, process, &moved);
    address_space_clear(&process->space, move->begin, move->end, move->time);
    process->is_complete = false;
    processes_note_growth(processes, process, 0);
    return 0;
}

void processes_forget(struct processes *processes, uint64_t since, uint64_t until)
{
    struct process *process;

    map_for_each(&processes->by_pid, process)
        end_process(processes, process, since);
    processes->blind_until = until;
}

/* Binds the process to the stamp, unless it has another. */
static bool accepts_stamp(struct process *process, const struct sample_record *sample)
{
    /* Within execve, the count changes a moment apart from the record. */
    if (!(sample->flags & SAMPLE_HAS_USER_STACK))
        return true;
    if (process->stamp.start_time == 0 && process->stamp.exec_count == 0)
        process->stamp = sample->task.stamp;
    return memcmp(&process->stamp, &sample->task.stamp, sizeof(sample->task.stamp)) == 0;
}

static struct process *note_sample(struct process *process, const struct sample_record *sample)
{
    process->is_sampled = true;
    process->user = sample->task.user;
    return process_retain(process);
}

struct process *processes_at(const struct processes *processes, uint32_t pid, uint64_t time)
{
    struct process *process = map_get(&processes->by_pid, pid);

    while (process && process->since > time)
        process = process->earlier;
    return process && time < process->until ? process : NULL;
}

struct process *processes_find(struct processes *processes, const struct sample_record *sample)
{
    struct process *process = map_get(&processes->by_pid, sample->task.pid);

    if (sample->time >= processes->blind_until && (!process || process->until != FOREVER))
        process = current_process(processes, sample->task.pid, sample->time);
    while (process && process->since > sample->time)
        process = process->earlier;

    if (process && sample->time < process->until && accepts_stamp(process, sample)) {
        process->last_active = MAXIMUM(process->last_active, sample->time);
        return note_sample(process, sample);
    }

    /* The sample is from a process whose beginning we missed. */
    if (process && process->until == FOREVER) {
        process = begin_process(processes, sample->task.pid, sample->time);
        process->stamp = sample->task.stamp;
        return note_sample(process, sample);
    }

    /* It has ended too, so nothing can be learned about it. */
    return create_process(processes, sample->task.pid, sample->time, sample->time);
}

bool processes_is_unchanged(const struct processes *processes, uint32_t pid, uint64_t time)
{
    const struct process *process = map_get(&processes->by_pid, pid);

    return process && process->until == FOREVER && process->since <= time;
}

static bool has_expired(const struct process *process, uint64_t keep_idle, uint64_t now)
{
    bool has_ended = process->has_exited || process->until != FOREVER;

    return process->last_active + (has_ended ? PROCESS_KEEP_ENDED : keep_idle) < now;
}

static void drop_old_predecessors(struct process *process, uint64_t now)
{
    while (process->earlier && process->earlier->until + PROCESS_KEEP_ENDED >= now)
        process = process->earlier;
    process_release(TAKE(process->earlier));
}

size_t processes_sweep(struct processes *processes, uint64_t now)
{
    struct process *process;
    size_t crowded_out = 0;

    map_for_each(&processes->by_pid, process) {
        /* A sample may have given it labels or a view. */
        if (process->last_active + 2 * PROCESS_KEEP_ENDED > now)
            processes->size += shedding_take_growth(process);

        bool is_crowded_out = processes->by_pid.count > PROCESS_LIMIT &&
                              has_expired(process, PROCESS_KEEP_ENDED, now);

        crowded_out += is_crowded_out && !has_expired(process, KEEP_IDLE, now);
        if (is_crowded_out || has_expired(process, KEEP_IDLE, now))
            drop_process(processes, process);
        else
            drop_old_predecessors(process, now);
    }
    make_room(processes);
    return crowded_out;
}
