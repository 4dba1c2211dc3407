#include "daemon/collector/sources/gpu/finder.h"

#include "daemon/collector/sources/gpu/clients.h"
#include "daemon/collector/sources/gpu/runtimes.h"
#include "lib/base/text.h"
#include "lib/gpu/holders.h"
#include "lib/proc/maps.h"
#include "lib/proc/opener.h"
#include "lib/proc/tasks.h"

#define SHIM_FILE "libsmolder-gpu"

/* A process may load the driver long before it starts it, so searches grow rarer. */
#define FIRST_SEARCH_INTERVAL (125 * MILLISECOND)
#define LAST_SEARCH_DOUBLING 9
#define BUSY_SEARCH_DOUBLING 3U
#define TID_LIMIT 65536

struct sighting {
    struct maps_entry buffer;
    bool has_shim;
    bool has_anything;
};

struct search {
    struct worker_job job;
    struct gpu_client *client;
    uint32_t tid;
    bool was_heard;
    bool is_attached;

    enum gpu_state state;
    struct gpu_buffer buffer;
    int64_t clock_offset;
    bool has_own_tids;
    /* In pairs: a thread's own id, and ours. */
    struct number_list tids;
};

static struct sighting look_at(uint32_t task)
{
    struct sighting sighting = {0};
    AUTO_MAPS struct maps_reader maps;
    struct maps_entry entry;

    maps_reader_init(&maps, task);
    while (maps_next(&maps, &entry)) {
        sighting.has_anything = true;
        sighting.has_shim |= text_starts_with(text_base_name(entry.name), SHIM_FILE);
        if (text_starts_with(entry.name, "/memfd:" GPU_NAME))
            sighting.buffer = entry;
    }
    return sighting;
}

static enum gpu_state attach(struct search *search, const struct maps_entry *buffer)
{
    AUTO_CLOSE int file = opener_open_shared_memory(search->tid, buffer->begin, buffer->end);
    int error = file < 0 ? file : gpu_buffer_open(file, &search->buffer);

    if (error == -ENOENT || error == -ESRCH)
        return GPU_MISSED;
    if (error)
        return error == -EPROTO ? GPU_OTHER_VERSION : GPU_CORRUPT;

    (void)TAKE_DESCRIPTOR(file);
    search->clock_offset = tasks_clock_offset(search->job.pid);
    return GPU_RECORDED;
}

static enum gpu_state explain_absence(const struct search *search, const struct sighting *sighting)
{
    static const char *const names[] = {"SMOLDER_GPU", "CUDA_INJECTION64_PATH"};
    char *values[ARRAY_SIZE(names)] = {0};

    if (!gpu_holder_devices(search->tid))
        return GPU_UNKNOWN;

    tasks_read_variables(search->tid, names, ARRAY_SIZE(names), values);
    AUTO_FREE char *setting = values[0];
    AUTO_FREE char *tool = values[1];

    if (setting && strcmp(setting, "off") == 0)
        return GPU_OFF;
    if (tool && *tool && !strstr(tool, SHIM_FILE))
        return GPU_OTHER_TOOL;
    if (sighting->has_shim)
        return GPU_TOO_LATE;
    return tool && *tool ? GPU_NOT_LOADED : GPU_NO_SHIM;
}

static void list_threads(struct search *search)
{
    AUTO_FREE char *theirs = tasks_read_link(search->tid, "ns/pid");
    AUTO_FREE char *ours = tasks_read_link((uint32_t)getpid(), "ns/pid");
    AUTO_VECTOR struct number_list tids = {0};

    search->has_own_tids = !theirs || !ours || strcmp(theirs, ours) != 0;
    if (search->has_own_tids)
        tasks_list_threads(search->job.pid, &tids);

    vector_for_each(&tids, tid) {
        struct task_status status;

        if (tasks_read_status(*tid, &status) == 0 && status.pid == search->job.pid) {
            vector_push(&search->tids, status.own_tid);
            vector_push(&search->tids, *tid);
        }
    }
}

static void run_search(struct worker_job *base)
{
    struct search *search = (struct search *)base;

    if (search->was_heard)
        list_threads(search);
    if (search->is_attached)
        return;

    /* The thread that was sampled may have ended. */
    struct sighting sighting = look_at(search->tid);
    if (!sighting.has_anything)
        sighting = look_at(search->tid = base->pid);

    if (sighting.buffer.begin)
        search->state = attach(search, &sighting.buffer);
    else if (sighting.has_anything)
        search->state = explain_absence(search, &sighting);
    else
        search->state = GPU_MISSED;

    if (search->state == GPU_MISSED && !search->was_heard)
        search->state = GPU_UNKNOWN;
}

/*
 * Only a process whose own shim is heard is read: a child that was forked without libc's knowledge
 * has its parent's buffer. But a shim that is off, or could start no thread, is never heard.
 */
static void take_buffer(struct gpu_client *client, struct search *search, uint64_t now)
{
    if (search->was_heard) {
        gpu_client_attach(client, search->buffer, now);
        search->buffer.header = NULL;
        client->clock_offset = search->clock_offset;
        client->has_own_tids = search->has_own_tids;
        gpu_runtimes_teach(client, now);
        return;
    }

    uint32_t state = search->buffer.header->state;
    search->state = state == GPU_SHIM_OFF      ? GPU_OFF
                    : state == GPU_SHIM_FAILED ? GPU_FAILED
                                               : GPU_UNKNOWN;
    client->status.error = search->buffer.header->error;
}

static void finish_search(struct worker_job *base, void *context)
{
    const struct lookups *lookups = context;
    struct search *search = (struct search *)base;
    struct gpu_client *client = search->client;
    const struct process *latest = map_get(&lookups->processes->by_pid, base->pid);

    /* Unless it is lost track of, a process with another record by now has run another program. */
    bool is_same_run = !latest || latest == client->process ||
                       client->process->until <= lookups->processes->blind_until;
    if (!is_same_run)
        search->state = search->was_heard ? GPU_MISSED : GPU_UNKNOWN;
    else if (search->buffer.header)
        take_buffer(client, search, clock_now());
    if (!search->is_attached && search->state)
        client->status.state = (uint16_t)search->state;

    if (client->tids.count > TID_LIMIT)
        map_deinit(&client->tids);
    for (size_t i = 0; i < search->tids.count; i += 2)
        map_set(&client->tids, search->tids.items[i], (void *)(uintptr_t)search->tids.items[i + 1]);

    client->is_being_sought = false;
    gpu_buffer_close(&search->buffer);
    vector_deinit(&search->tids);
    free(search);
}

void gpu_finder_advance(struct workers *workers, struct gpu_client *client, uint64_t now)
{
    bool is_attached = gpu_client_is_attached(client);
    bool is_in_doubt = client->heard_at || !client->status.state || client->has_new_mappings;
    bool is_due = is_attached ? client->has_own_tids && client->has_new_threads
                              : is_in_doubt && now >= client->next_search;
    if (!is_due || client->is_being_sought || client->ended_at)
        return;

    struct search *search = NEW(struct search);
    *search =
        (struct search){{run_search, finish_search, client->task.pid, client->account.tenant->key},
                        client,
                        client->task.tid,
                        client->heard_at != 0,
                        is_attached};
    if (workers_submit(workers, &search->job)) {
        free(search);
        return;
    }

    client->is_being_sought = true;
    client->has_new_mappings = false;
    client->has_new_threads = false;
    client->next_search = now + (FIRST_SEARCH_INTERVAL << client->search_count);
    client->search_count += client->search_count < LAST_SEARCH_DOUBLING;
}

void gpu_finder_note_new_mappings(struct gpu_client *client, uint64_t now)
{
    client->has_new_mappings = true;
    client->search_count = MINIMUM(client->search_count, BUSY_SEARCH_DOUBLING);
    client->next_search =
        MINIMUM(client->next_search, now + (FIRST_SEARCH_INTERVAL << client->search_count));
}

bool gpu_finder_is_newly_suspect(struct process *process)
{
    const struct mapping_list *mappings = &process->space->current;

    if (process->searched_for_cuda == mappings->count)
        return false;

    process->searched_for_cuda = mappings->count;
    vector_for_each(mappings, mapping) {
        if (mapping->file && text_starts_with(text_base_name(mapping->file->path), "libcuda.so"))
            return true;
    }
    return false;
}
