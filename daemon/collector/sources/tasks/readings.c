#include "daemon/collector/sources/tasks/readings.h"

#include "daemon/collector/process/lookups/labels.h"
#include "daemon/collector/sources/tasks/amounts.h"
#include "lib/base/log.h"
#include "lib/ipc/inspector_messages.h"

#define TASKS_PER_READING 128
#define JOBS_IN_FLIGHT 8
#define HANG_TIMEOUT (5 * SECOND)
/* Short enough for a scraper that allows three seconds beyond the profile's length. */
#define PATIENCE (1500 * MILLISECOND)
#define RETRY_INTERVAL (20 * MILLISECOND)
/* What a reading is taken to have cost if it killed the inspector or was given up. */
#define FAILURE_COST (20 * MILLISECOND)
/* Cost beyond the ordinary counts as setting up, until a process has used its allowance. */
#define ORDINARY_COST (4 * MILLISECOND)
#define SETUP_ALLOWANCE (250 * MILLISECOND)
/* A process's name, user and cgroup are read again this often. */
#define KEEP_MEMORY (2 * SECOND)
/* Until it has tasks, a process is read at intervals of this part of its age, up to a second. */
#define AGE_RATIO 16
/* Unless a request is waiting, the daemon slows down to this while a process's tasks stay put. */
#define IDLE_PERIOD (100 * MILLISECOND)
#define MEMORIES_PER_TENANT (OPEN_MEMORY_LIMIT / 2)
#define REMEMBERED_FILE_LIMIT 4096

static void end_reading(struct readings *readings, struct watched *watched,
                        enum watched_stage stage)
{
    if (watched->slice)
        watched->slice->pending_count--;
    watched->slice = NULL;
    watched->stage = stage;

    if (stage == WATCHED_IGNORED || readings->memories.total >= MEMORIES_PER_TENANT ||
        clock_now() > watched->opened_at + KEEP_MEMORY)
        cleanup_descriptor(&watched->memory);
}

void readings_cancel(struct readings *readings, struct watched *watched)
{
    inspector_client_cancel(&readings->client, watched);
    end_reading(readings, watched, WATCHED_IGNORED);
}

static void postpone(struct readings *readings, struct watched *watched, uint64_t cost)
{
    /* One that may have no tasks at all is counted only once. */
    if (!watched_has_ended(watched) && (watched->has_runtime || !watched->has_failed))
        readings->parts->incidents->counts[LOSS_TASKS_UNREAD]++;
    watched->has_failed = true;

    pace_postpone(&watched->pace, clock_now(), cost, erand48(readings->random_state));
    end_reading(readings, watched, WATCHED_RESTING);
}

static void remember_file(struct map *files, uint32_t handle)
{
    if (files->count >= REMEMBERED_FILE_LIMIT)
        map_deinit(files);
    map_set(files, handle, files);
}

/* A process's own memory may be the cause, so the file is still tried for other processes. */
static void reject_process(struct readings *readings, struct watched *watched,
                           const struct task_amounts *amounts)
{
    const struct mapping *mapping = watched_find_mapping(watched);

    if (mapping && !map_get(&readings->reported_files, watched->file)) {
        log_message("cannot read the %.64s of %s, so the type await leaves them out; %.64s are "
                    "supported",
                    amounts->strings.items[1], mapping->file->path, amounts->strings.items[2]);
        remember_file(&readings->reported_files, watched->file);
    }
    readings->parts->incidents->counts[LOSS_TASKS_UNSUPPORTED]++;
    watched->is_unsupported = true;
    end_reading(readings, watched, WATCHED_IGNORED);
}

/* The search of its mappings goes on, and passes over this file. */
static void reject_file(struct readings *readings, struct watched *watched)
{
    remember_file(&readings->barren_files, watched->file);
    watched->stage = WATCHED_PREPARING;
}

static uint64_t choose_period(const struct readings *readings, struct watched *watched,
                              const struct task_amounts *amounts)
{
    const struct request *request = readings->parts->request;
    uint64_t period = readings->parts->slices->period;
    uint64_t age = clock_now() - watched->process->since;
    uint64_t last_hash = watched->hash;

    if (amounts->answer.result == TASKS_NONE)
        return MAXIMUM(period, MINIMUM(age / AGE_RATIO, (uint64_t)SECOND));
    if (!request->lets_slices_grow || clock_now() < request->reads_tasks_until)
        return period;

    watched->hash = hash_bytes(amounts->tasks.next, amounts->tasks.left);
    return watched->hash == last_hash
               ? MAXIMUM(period, MINIMUM(2 * watched->pace.shortest, (uint64_t)IDLE_PERIOD))
               : period;
}

static void add_reading(struct readings *readings, struct watched *watched,
                        const struct task_amounts *amounts, uint64_t cost)
{
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

    task_amounts_add(amounts, readings->parts->recorder, watched);
    watched->pace.shortest = choose_period(readings, watched, amounts);
    pace_complete(&watched->pace, cost + clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
    end_reading(readings, watched, WATCHED_RESTING);
}

/*
 * A reader may first have to index a process's tasks. If the pace took that for the usual cost, its
 * spans would be longer than a short recording, whose totals would then be far off.
 */
static uint64_t deduct_setup(struct watched *watched, uint64_t cost)
{
    uint64_t excess = cost > ORDINARY_COST ? cost - ORDINARY_COST : 0;
    uint64_t deducted = MINIMUM(excess, SETUP_ALLOWANCE - watched->setup_cost);

    watched->setup_cost += deducted;
    return cost - deducted;
}

static int take_answer(void *context, void *token, struct message *message)
{
    CLEANUP(task_amounts_deinit) struct task_amounts amounts = {0};
    struct watched *watched = token;

    if (message->type != INSPECTOR_READ_TASKS ||
        !task_amounts_parse(message_cursor(message), &amounts))
        return -EBADMSG;
    if (!watched)
        return 1;

    enum task_result result = amounts.answer.result;
    uint64_t cost = deduct_setup(watched, MINIMUM(amounts.answer.cost, (uint64_t)HANG_TIMEOUT));
    watched->has_runtime = result != TASKS_NO_RUNTIME;
    if (!watched->has_runtime)
        reject_file(context, watched);
    else if (result == TASKS_UNSUPPORTED)
        reject_process(context, watched, &amounts);
    else if (result == TASKS_TORN)
        postpone(context, watched, cost);
    else
        add_reading(context, watched, &amounts, cost);
    return 1;
}

static void take_back(void *context, void *token, int error)
{
    struct watched *watched = token;

    if (error)
        postpone(context, watched, FAILURE_COST);
    else
        watched->stage = WATCHED_PREPARING;
}

static int start_inspector(void *context, unsigned number)
{
    const struct readings *readings = context;

    return inspectors_start(readings->parts->inspectors,
                            (struct inspector_place){INSPECTOR_TASK_READER, number});
}

static bool is_stranded(void *context, unsigned number, uint32_t handle)
{
    const struct readings *readings = context;

    return inspectors_check(readings->parts->inspectors,
                            (struct stalled_file){{INSPECTOR_TASK_READER, number}, handle});
}

void readings_init(struct readings *readings, const struct source_parts *parts)
{
    struct inspector_rules rules = {HANG_TIMEOUT, INSPECTOR_LANE_LIMIT, JOBS_IN_FLIGHT};
    struct inspector_owner owner = {start_inspector, is_stranded, NULL, take_answer, take_back};
    uint64_t seed = hash_mix(0, clock_now());

    *readings = (struct readings){parts};
    memcpy(readings->random_state, &seed, sizeof(readings->random_state));
    inspector_client_init(&readings->client, rules, owner, readings);
}

void readings_deinit(struct readings *readings)
{
    inspector_client_deinit(&readings->client);
    map_deinit(&readings->barren_files);
    map_deinit(&readings->reported_files);
    holdings_deinit(&readings->memories);
}

void readings_pause(struct readings *readings)
{
    const struct source_parts *parts = readings->parts;
    struct map reported_files = readings->reported_files;

    readings->reported_files = (struct map){0};
    readings_deinit(readings);
    readings_init(readings, parts);
    readings->reported_files = reported_files;
}

static void submit(struct readings *readings, struct watched *watched,
                   const struct mapping *mapping, const struct file *file)
{
    struct files *files = readings->parts->files;
    AUTO_BUFFER struct buffer body = {0};

    if (watched->file != file->handle || watched->bias != mapping->bias)
        watched_drop_notes(watched, files);
    watched->file = file->handle;
    watched->bias = mapping->bias;
    watched->notes = watched->notes ?: ++files->last_handle;

    struct tasks_job job = {
        {file->handle, .is_parcel = file->is_parcel, .identity = file->identity},
        mapping->bias,
        watched->notes,
        TASKS_PER_READING,
        watched->own_pid,
    };
    buffer_append_value(&body, job);

    struct inspector_job sent = {INSPECTOR_READ_TASKS,
                                 file->handle,
                                 body,
                                 (int[]){file->descriptor, watched->memory},
                                 2,
                                 watched->pace.tenant,
                                 .is_blameless = true};
    if (inspector_client_submit(&readings->client, &sent, watched) == 0)
        watched->stage = WATCHED_BEING_READ;
}

/* Submits the job for the first mapping that may have a runtime, once its file is open. */
static void search_mappings(struct readings *readings, struct watched *watched,
                            const struct sample_record *record)
{
    struct lookups *lookups = readings->parts->pipeline->finisher->lookups;

    for (const struct mapping *mapping; (mapping = watched_find_mapping(watched));) {
        if (map_get(&readings->barren_files, mapping->file->handle)) {
            watched_pass_mapping(watched, mapping->end);
            continue;
        }

        if (!lookups_need_file(lookups, watched->process, record, mapping, mapping->begin))
            return;

        const struct file *file = lookups_open_file(lookups, mapping);
        if (!file || strikes_is_banned(&readings->client.strikes, file->handle))
            postpone(readings, watched, FAILURE_COST);
        else if (map_get(&readings->barren_files, file->handle))
            continue;
        else if (inspector_client_admit(&readings->client, watched->pace.tenant))
            submit(readings, watched, mapping, file);
        return;
    }

    if (watched->process->is_shed || watched->process->is_cut)
        postpone(readings, watched, FAILURE_COST);
    else
        end_reading(readings, watched, WATCHED_IGNORED);
}

/* An opening that hangs must not keep other processes from being read. */
void readings_count_memory(struct readings *readings, const struct watched *watched, uint64_t now)
{
    if (watched->memory >= 0 || (watched->opening && now < watched->opened_at + INSPECTOR_STALL))
        holdings_change(&readings->memories, watched->pace.tenant, 1);
}

static void open_memory(struct readings *readings, struct watched *watched)
{
    if (watched->opening || readings->memories.total >= OPEN_MEMORY_LIMIT ||
        holdings_of(&readings->memories, watched->pace.tenant) >= MEMORIES_PER_TENANT)
        return;

    watched_open(watched, readings->parts->workers);
    holdings_change(&readings->memories, watched->pace.tenant, 1);
}

static void prepare(struct readings *readings, struct watched *watched)
{
    struct lookups *lookups = readings->parts->pipeline->finisher->lookups;

    if (watched->opening_error) {
        /* So it is for a kernel thread, and for a process that has just exited. */
        if (watched->opening_error == -ESRCH || watched->opening_error == -ENOENT)
            end_reading(readings, watched, WATCHED_IGNORED);
        else
            postpone(readings, watched, FAILURE_COST);
        watched->opening_error = 0;
        return;
    }
    if (watched->memory < 0) {
        open_memory(readings, watched);
        return;
    }

    /* The time is that of the request, so that a lookup that fails is not tried again at once. */
    struct sample_record record = watched_record(watched, watched->deadline - PATIENCE);
    watched->process->user = watched->task.user;
    watched->pace.tenant = tenants_key(watched->process, watched->task.user);

    bool has_labels = labels_need(lookups, watched->process, &record);
    if (!lookups_need_process(lookups, watched->process, &record) || !has_labels)
        return;

    watched->process->last_active = MAXIMUM(watched->process->last_active, record.time);
    if (watched->searched_count == 0)
        watched->mapping_count = watched->process->space->current.count;
    search_mappings(readings, watched, &record);
}

/* Returns when the next reading is due, which may be now. */
static uint64_t rest(struct readings *readings, struct watched *watched, uint64_t now)
{
    struct slices *slices = readings->parts->slices;
    struct pace *pace = &watched->pace;
    uint64_t until = MINIMUM(readings->until, slices->stop_time);

    if (!pace->due && pace->covered_until < until)
        pace_plan(pace, now, MINIMUM(slices_next_boundary(slices, pace->covered_until), until),
                  erand48(readings->random_state));
    if (!pace->due || pace->due >= until)
        return FOREVER;

    watched->slice = pace->due <= now ? slices_at(slices, pace->due) : NULL;
    if (watched->slice) {
        watched->slice->pending_count++;
        watched->stage = WATCHED_PREPARING;
        watched->deadline = now + PATIENCE;
    }
    return pace->due;
}

uint64_t readings_advance(struct readings *readings, struct watched *watched, uint64_t now)
{
    if (watched->slice && now >= watched->deadline) {
        inspector_client_cancel(&readings->client, watched);
        postpone(readings, watched, watched->stage == WATCHED_BEING_READ ? FAILURE_COST : 0);
    }

    uint64_t due = watched->stage == WATCHED_RESTING ? rest(readings, watched, now) : FOREVER;
    if (watched->stage == WATCHED_PREPARING)
        prepare(readings, watched);
    return watched->slice ? now + RETRY_INTERVAL : due;
}
