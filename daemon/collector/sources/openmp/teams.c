#include "daemon/collector/sources/openmp/teams.h"

/* In entries of a call graph, which take about 64 bytes each. */
#define TEAMS_SIZE_LIMIT (256U << 10)
#define GRAPH_SIZE_LIMIT (32U << 10)
/* These keep BPF's maps from filling. */
#define PROCESS_SIZE (TEAMS_SIZE_LIMIT / OPENMP_PROCESS_LIMIT)
#define LEADER_SIZE (TEAMS_SIZE_LIMIT / OPENMP_LEADER_LIMIT)

/* BPF learns of a new page only after the ring is next read, so it copies a little further down. */
#define STACK_MARGIN 2048

#define IDLE_PROCESS_TIME (3600 * SECOND)
#define IDLE_LEADER_TIME (600 * SECOND)
/* A process may start a thread for each request. Past this many, idle ones go sooner. */
#define STEADY_LEADER_LIMIT 64
#define CROWDED_LEADER_TIME (2 * SECOND)

static void charge(struct teams *teams, struct team_process *process)
{
    size_t size =
        PROCESS_SIZE + process->leaders.count * LEADER_SIZE + call_graph_size(&process->graph);

    holdings_change(&teams->sizes, process->tenant, (ssize_t)(size - process->size));
    process->size = size;
}

static void forget_leader(struct teams *teams, struct team_process *process, struct leader *leader)
{
    kernel_map_remove(&teams->leader_map, &leader->key);
    map_remove(&process->leaders, leader->tid);
    free(leader);
}

static void destroy_process(struct team_process *process)
{
    map_deinit_with_values(&process->leaders);
    call_graph_deinit(&process->graph);
    free(process);
}

static void forget_process(struct teams *teams, struct team_process *process)
{
    struct leader *leader;

    map_for_each(&process->leaders, leader)
        forget_leader(teams, process, leader);
    kernel_map_remove(&teams->process_map, &process->pid);
    map_remove(&teams->processes, process->pid);
    *teams->process_count = (uint32_t)teams->processes.count;

    holdings_change(&teams->sizes, process->tenant, -(ssize_t)process->size);
    destroy_process(process);
}

void teams_deinit(struct teams *teams)
{
    struct team_process *process;

    map_for_each(&teams->processes, process)
        destroy_process(process);
    map_deinit(&teams->processes);
    holdings_deinit(&teams->sizes);
}

struct team_process *teams_find(const struct teams *teams, const struct task_identity *task)
{
    struct team_process *process = map_get(&teams->processes, task->pid);

    return process && memcmp(&process->code.stamp, &task->stamp, sizeof(task->stamp)) == 0 ? process
                                                                                           : NULL;
}

static struct team_process *add_process(struct teams *teams, const struct stacks *stacks)
{
    struct team_process *process = map_get(&teams->processes, stacks->record.task.pid);
    uint64_t tenant = stacks_tenant(stacks);

    if (process)
        forget_process(teams, process);
    if (!holdings_may_add(&teams->sizes, tenant, TEAMS_SIZE_LIMIT))
        return NULL;

    process = NEW(struct team_process);
    *process = (struct team_process){stacks->record.task.pid, tenant};
    call_graph_init(&process->graph);
    map_set(&teams->processes, process->pid, process);
    *teams->process_count = (uint32_t)teams->processes.count;
    charge(teams, process);
    return process;
}

/* `start` is a worker's frame in its runtime, or NULL. */
static struct team_process *meet(struct teams *teams, const struct stacks *stacks,
                                 const struct unwind_frame *start)
{
    struct team_process *process = teams_find(teams, &stacks->record.task);
    uint64_t time = stacks->record.time;

    if (!process && start && stacks->process->until == FOREVER)
        process = add_process(teams, stacks);
    if (!process)
        return NULL;

    if (start && !openmp_is_runtime(openmp_code_at(&process->code, start->address)) &&
        (!process->described_at || time >= process->described_at + SECOND)) {
        process->code = regions_describe_process(stacks);
        process->described_at = time;
        kernel_map_set(&teams->process_map, &process->pid, &process->code);
    }
    process->seen_at = MAXIMUM(process->seen_at, time);
    return process;
}

struct team_process *teams_meet(struct teams *teams, const struct stacks *stacks)
{
    struct team_process *process = meet(teams, stacks, regions_find_worker_start(stacks));

    /* One that was met early may not have had its tenant yet. */
    if (process && process->tenant != stacks_tenant(stacks)) {
        holdings_change(&teams->sizes, process->tenant, -(ssize_t)process->size);
        process->tenant = stacks_tenant(stacks);
        holdings_change(&teams->sizes, process->tenant, (ssize_t)process->size);
    }
    return process;
}

void teams_meet_early(struct teams *teams, const struct processes *processes,
                      const struct stacks *stacks)
{
    const struct sample_record *record = &stacks->record;
    if (record->task.tid == record->task.pid || !unwind_can_resume(record->status) ||
        map_get(&teams->processes, record->task.pid))
        return;

    struct stacks placed = *stacks;
    placed.process = map_get(&processes->by_pid, record->task.pid);
    if (placed.process && placed.process->since <= record->time &&
        regions_is_in_runtime(&placed, record->state.pc))
        meet(teams, &placed, &(struct unwind_frame){record->state.pc});
}

/* Returns false if the list has no room for the address's page. */
static bool list_page(struct listed_pages *pages, uint64_t address)
{
    uint64_t page = address & ~(ARCH_PAGE_SIZE - 1);
    size_t place = 0;

    while (place < pages->count && pages->addresses[place] != page)
        place++;
    if (place < LISTED_PAGE_LIMIT) {
        pages->addresses[place] = page;
        pages->count = MAXIMUM(pages->count, place + 1);
        pages->lowest = MINIMUM(pages->lowest, page);
    }
    return place < LISTED_PAGE_LIMIT;
}

/* Returns false if there is no room for one of the pages. */
static bool list_frames(struct listed_pages *pages, const struct unwind_frame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!list_page(pages, return_address_place(&frames[i])))
            return false;
    }
    list_page(pages, return_address_place(frames) - STACK_MARGIN);
    return true;
}

static void note_pages(struct teams *teams, struct leader *leader,
                       const struct unwind_frame *frames, size_t count)
{
    struct listed_pages next = leader->pages;

    if (!next.version || !list_frames(&next, frames, count)) {
        next = (struct listed_pages){++teams->last_version, .lowest = UINT64_MAX};
        if (!list_frames(&next, frames, count))
            return;
    }
    if (next.version != leader->pages.version || next.count != leader->pages.count)
        kernel_map_set(&teams->leader_map, &leader->key, &next);
    leader->pages = next;
}

void teams_learn(struct teams *teams, struct team_process *process, const struct stacks *stacks,
                 struct region_frames region)
{
    const struct unwind_frame *frames =
        regions_find_innermost(&process->code, stacks, region.entry);
    size_t count = stacks->user_frames.count - (size_t)(frames - stacks->user_frames.items);
    uint32_t tid = stacks->record.task.tid;
    struct leader *leader = map_get(&process->leaders, tid);

    if (leader)
        leader->seen_at = MAXIMUM(leader->seen_at, stacks->record.time);
    if (!holdings_may_add(&teams->sizes, process->tenant, TEAMS_SIZE_LIMIT))
        return;

    if (!leader) {
        leader = NEW(struct leader);
        *leader = (struct leader){tid, openmp_leader_key(process->pid, tid), stacks->record.time};
        map_set(&process->leaders, leader->tid, leader);
    }
    if (call_graph_size(&process->graph) >= GRAPH_SIZE_LIMIT) {
        call_graph_deinit(&process->graph);
        call_graph_init(&process->graph);
    }

    note_pages(teams, leader, frames, count);
    call_graph_add(&process->graph, frames, count,
                   (struct region_sighting){
                       .entry = (size_t)(region.entry - frames),
                       .outlined = region.outlined ? region.outlined->address : 0,
                       .nested = regions_find_nested(&process->code, stacks, region.entry),
                       .argument = stacks->record.region_argument,
                       .function = stacks->record.region_function,
                   });
    charge(teams, process);
}

static void sweep_leaders(struct teams *teams, struct team_process *process, uint64_t now)
{
    uint64_t patience =
        process->leaders.count > STEADY_LEADER_LIMIT ? CROWDED_LEADER_TIME : IDLE_LEADER_TIME;
    struct leader *leader;

    map_for_each(&process->leaders, leader) {
        if (now > leader->seen_at + patience)
            forget_leader(teams, process, leader);
    }
    charge(teams, process);
}

void teams_sweep(struct teams *teams, const struct processes *processes, uint64_t now)
{
    struct team_process *process;

    map_for_each(&teams->processes, process) {
        const struct process *latest = map_get(&processes->by_pid, process->pid);
        bool is_running = latest && latest->until == FOREVER && latest->since <= process->seen_at;

        if (now > process->seen_at + (is_running ? IDLE_PROCESS_TIME : 2 * PROCESS_KEEP_ENDED))
            forget_process(teams, process);
        else
            sweep_leaders(teams, process, now);
    }
}
