/*
 * The source of `await`. It uses no BPF program: it lists the target's processes, and has an
 * inspector read the suspended tasks of those that have any. It does nothing until it is asked to,
 * either at the start or later by COLLECTOR_READ_TASKS.
 */
#include "daemon/collector/kernel/targets.h"
#include "daemon/collector/sources/tasks/readings.h"

#define SHORTEST_LISTING_INTERVAL (50 * MILLISECOND)
#define SHORTEST_DAEMON_LISTING_INTERVAL (200 * MILLISECOND)
#define LONGEST_LISTING_INTERVAL SECOND
/* Listings take no more than this part of the time, counting this much for each new process. */
#define LISTING_TIME_RATIO 200
#define SEARCH_COST (250 * 1000ULL)

/* A child that is about to execute a program has its parent's tasks in its memory until then. */
#define EXEC_DELAY (50 * MILLISECOND)

#define SHARING_INTERVAL (100 * MILLISECOND)
#define SHARING_DELAY_PER_PROCESS (50 * 1000ULL)

struct tasks {
    const struct source_parts *parts;
    struct readings readings;
    bool is_awake;

    /* A struct watched for each pid, and those that need attention before the next listing. */
    struct map by_pid;
    VECTOR(struct watched *) near;
    uint64_t listed_at;
    uint64_t next_listing;
    uint64_t next_reading;
    uint64_t next_sharing;
};

static int configure(void *state, const struct source_parts *parts)
{
    struct tasks *tasks = state;

    tasks->parts = parts;
    readings_init(&tasks->readings, parts);
    return 1;
}

static struct inspector_client *client(void *state)
{
    return &((struct tasks *)state)->readings.client;
}

static uint64_t wanted_until(const struct tasks *tasks)
{
    const struct request *request = tasks->parts->request;

    return MINIMUM(request->measures & MEASURE_AWAIT ? FOREVER : request->reads_tasks_until,
                   tasks->parts->slices->stop_time);
}

/* The first reading also stands for the time since the last listing, if the process ran then. */
static void activate(struct tasks *tasks, struct watched *watched)
{
    watched->stage = WATCHED_RESTING;
    watched->searched_until = watched->searched_count = 0;
    watched->mapping_count = watched->process->space->current.count;
    pace_init(&watched->pace, MAXIMUM(watched->process->since, tasks->listed_at),
              tasks->parts->slices->period);
    watched->pace.tenant = tenants_key(watched->process, watched->task.user);
}

static void meet(struct tasks *tasks, uint32_t pid, uint64_t now)
{
    const struct process *known = map_get(&tasks->parts->processes->by_pid, pid);

    if (known &&
        (known->has_exited || (known->is_copy_of_parent && now < known->since + EXEC_DELAY)))
        return;

    /* Until the process has been read, its user is only what a sample has shown. */
    struct sample_record record = {
        .time = now,
        .task = {.pid = pid,
                 .tid = pid,
                 .user = known && known->is_sampled ? known->user : TENANT_NO_USER}};
    struct watched *watched =
        watched_create(processes_find(tasks->parts->processes, &record), &record.task);

    map_set(&tasks->by_pid, pid, watched);
    activate(tasks, watched);
}

/* A process that had no runtime may have loaded one since. */
static void review_ignored(struct tasks *tasks)
{
    struct watched *watched;

    map_for_each(&tasks->by_pid, watched) {
        if (watched->stage != WATCHED_IGNORED)
            continue;

        if (watched_has_ended(watched)) {
            map_remove(&tasks->by_pid, watched->task.pid);
            watched_destroy(watched, tasks->parts->files);
        } else if (!watched->is_unsupported &&
                   watched->mapping_count != watched->process->space->current.count) {
            activate(tasks, watched);
        }
    }
}

static void meet_new(struct tasks *tasks, uint64_t now)
{
    AUTO_VECTOR struct number_list pids = {0};

    targets_list_running(tasks->parts->request, tasks->parts->processes->targets.descriptor, &pids);
    vector_for_each(&pids, pid) {
        if (map_get(&tasks->by_pid, *pid))
            continue;

        if (tasks->by_pid.count < PROCESS_LIMIT)
            meet(tasks, *pid, now);
        else
            tasks->parts->incidents->counts[LOSS_PROCESS_TABLE_FULL]++;
    }
}

static void gather_near(struct tasks *tasks)
{
    struct watched *watched;

    map_for_each(&tasks->by_pid, watched) {
        if (watched->stage != WATCHED_IGNORED &&
            (watched->pace.due <= tasks->next_listing || watched->memory >= 0 ||
             watched_has_ended(watched)))
            vector_push(&tasks->near, watched);
    }
}

static void list_processes(struct tasks *tasks)
{
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t now = clock_now();
    uint64_t shortest = tasks->parts->request->lets_slices_grow ? SHORTEST_DAEMON_LISTING_INTERVAL
                                                                : SHORTEST_LISTING_INTERVAL;

    tasks->near.count = 0;
    review_ignored(tasks);

    size_t old_count = tasks->by_pid.count;
    meet_new(tasks, now);

    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began +
                    (tasks->by_pid.count - old_count) * SEARCH_COST;
    tasks->listed_at = now;
    tasks->next_listing =
        now + MINIMUM(MAXIMUM(cost * LISTING_TIME_RATIO, shortest), LONGEST_LISTING_INTERVAL);
    gather_near(tasks);
}

static void share_out(struct tasks *tasks, uint64_t now)
{
    AUTO_VECTOR struct pace_list paces = {0};
    struct watched *watched;

    map_for_each(&tasks->by_pid, watched) {
        if (watched->stage != WATCHED_IGNORED && (watched->has_runtime || watched->has_failed))
            vector_push(&paces, &watched->pace);
    }
    pace_share_out(&paces);
    tasks->next_sharing = now + SHARING_INTERVAL + tasks->by_pid.count * SHARING_DELAY_PER_PROCESS;
}

/* Returns whether a reading is under way. */
static bool advance_readings(struct tasks *tasks, uint64_t now)
{
    struct readings *readings = &tasks->readings;
    bool is_busy = false;
    size_t kept = 0;

    holdings_deinit(&readings->memories);
    readings->memories = (struct holdings){0};
    vector_for_each(&tasks->near, watched)
        readings_count_memory(readings, *watched, now);

    tasks->next_reading = FOREVER;
    vector_for_each(&tasks->near, entry) {
        struct watched *watched = *entry;

        if (watched_has_ended(watched) && watched->stage != WATCHED_BEING_READ)
            readings_cancel(readings, watched);
        tasks->next_reading =
            MINIMUM(tasks->next_reading, readings_advance(readings, watched, now));
        is_busy |= watched->slice != NULL;
        if (watched->stage != WATCHED_IGNORED)
            tasks->near.items[kept++] = watched;
    }
    tasks->near.count = kept;
    return is_busy;
}

static void fall_dormant(struct tasks *tasks)
{
    struct watched *watched;

    map_for_each(&tasks->by_pid, watched)
        watched_destroy(watched, tasks->parts->files);
    map_deinit(&tasks->by_pid);
    vector_deinit(&tasks->near);
    readings_pause(&tasks->readings);
    tasks->is_awake = false;
}

static void stop(void *state)
{
    struct tasks *tasks = state;

    fall_dormant(tasks);
    readings_deinit(&tasks->readings);
}

static void wake(struct tasks *tasks, uint64_t time)
{
    tasks->is_awake = true;
    tasks->listed_at = tasks->next_listing = time;
}

static void start(void *state)
{
    struct tasks *tasks = state;

    if (wanted_until(tasks))
        wake(tasks, tasks->parts->slices->origin);
}

static void advance(void *state, const struct turn *turn)
{
    struct tasks *tasks = state;
    struct inspector_client *inspectors = &tasks->readings.client;
    bool is_wanted = turn->now < wanted_until(tasks);

    if (!tasks->is_awake && !is_wanted)
        return;
    if (!tasks->is_awake)
        wake(tasks, turn->now);

    inspector_client_watch(inspectors);
    tasks->parts->incidents->counts[LOSS_INSPECTOR_RESTARTED] += inspectors->restarts;
    inspectors->restarts = 0;

    tasks->readings.until = wanted_until(tasks);
    bool is_busy = advance_readings(tasks, turn->now);
    if (turn->now >= tasks->next_listing && tasks->next_listing < tasks->readings.until) {
        list_processes(tasks);
        is_busy = advance_readings(tasks, turn->now);
    }

    if (turn->is_housekeeping)
        strikes_sweep(&inspectors->strikes, turn->now, NULL);
    if (turn->now >= tasks->next_sharing)
        share_out(tasks, turn->now);
    if (!is_wanted && !is_busy)
        fall_dormant(tasks);
}

static uint64_t deadline(const void *state)
{
    const struct tasks *tasks = state;
    bool is_wanted = clock_now() < wanted_until(tasks);

    if (!tasks->is_awake)
        return is_wanted ? 0 : FOREVER;
    return MINIMUM(tasks->next_reading, is_wanted ? tasks->next_listing : FOREVER);
}

const struct source tasks_source = {
    .state_size = sizeof(struct tasks),
    .configure = configure,
    .start = start,
    .advance = advance,
    .deadline = deadline,
    .client = client,
    .stop = stop,
};
