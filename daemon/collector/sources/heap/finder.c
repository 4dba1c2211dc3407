#include "daemon/collector/sources/heap/finder.h"

#include "daemon/collector/kernel/targets.h"
#include "daemon/collector/sources/heap/readings.h"
#include "daemon/collector/sources/heap/samples.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/proc/maps.h"
#include "lib/proc/opener.h"
#include "lib/proc/tasks.h"

#define SEARCHES_AT_ONCE 64
#define SEARCH_TENANT 1
#define CANDIDATE_LIMIT 256
/* A process may be moved into a cgroup after its announcement. */
#define CGROUP_LISTING_INTERVAL (5 * SECOND)

/* A process that has gone sooner than this after its announcement has hardly run. */
#define BRIEF_LIFE (20 * MILLISECOND)

/* A child often changes its user and its name just after a fork. */
#define FIRST_IDENTIFICATION (50 * MILLISECOND)
#define LONGEST_IDENTIFICATION_PAUSE (60 * SECOND)

/* A job that has taken this long is hanging. */
#define JOB_TIME (2 * SECOND)

#define COMPLAINT_LIMIT 16

_Static_assert(HEAP_SHIM_SIGNATURE == HEAP_SIGNATURE, "BPF cannot include the layout");

struct job {
    struct worker_job job;
    struct heap_finder *finder;
    struct task_identity task;
    /* For an announcement: its time and place, and a reference. */
    uint64_t time;
    uint64_t place;
    struct process *process;
    bool acknowledges;
    /* For a job that only identifies. */
    struct heap_client *client;

    struct task_status status;
    struct heap_reader reader;
    int error;
    uint64_t tried_at;
};

void heap_finder_deinit(struct heap_finder *finder)
{
    vector_deinit(&finder->openings);
    vector_deinit(&finder->unsearched);
    map_deinit(&finder->searched);
}

void heap_finder_complain(struct heap_finder *finder, const struct task_identity *task,
                          const char *problem)
{
    char comm[COMM_SIZE];

    snprintf(comm, sizeof(comm), "%.*s", COMM_SIZE - 1, task->comm);
    text_make_utf8(comm);
    text_make_printable(comm);
    if (finder->complaint_count < COMPLAINT_LIMIT)
        log_message("process %u (%s) %s", task->pid, comm, problem);
    finder->complaint_count += finder->complaint_count < COMPLAINT_LIMIT;
}

static void identify(struct worker_job *base)
{
    struct job *job = (struct job *)base;
    AUTO_BUFFER struct buffer comm = {0};

    job->error = tasks_read_status(base->pid, &job->status)
                     ?: file_read(&comm, 4UL * COMM_SIZE, "/proc/%u/comm", base->pid);
    if (job->error || comm.count == 0)
        return;

    job->task.user = job->status.real_user;
    memset(job->task.comm, 0, COMM_SIZE);
    memcpy(job->task.comm, comm.items, MINIMUM(comm.count, (size_t)COMM_SIZE) - 1);
}

static int open_buffer(struct job *job, uint32_t task, uint64_t begin, uint64_t end)
{
    AUTO_CLOSE int file = opener_open_shared_memory(task, begin, end);
    int error = file < 0 ? file : tasks_read_status(job->job.pid, &job->status);

    error = error ?: heap_reader_open(file, job->status.own_pid ?: job->job.pid, &job->reader);
    if (!error)
        (void)TAKE_DESCRIPTOR(file);
    return error;
}

static void open_announced(struct worker_job *base)
{
    struct job *job = (struct job *)base;
    uint64_t begin = job->place & -(uint64_t)HEAP_HEADER_SIZE;
    uint64_t end = begin + (1ULL << job->place % 64);

    /* Either may have exited while the process lives on. */
    job->error = open_buffer(job, job->task.tid, begin, end);
    if (job->error && job->task.tid != base->pid)
        job->error = open_buffer(job, base->pid, begin, end);
    job->tried_at = clock_now();

    if (!job->error && job->acknowledges)
        heap_reader_acknowledge(&job->reader, HEAP_OPENED);
}

/* Fails with -ESRCH if the thread has no memory, as when it has exited. */
static int search_through(struct job *job, uint32_t tid)
{
    AUTO_MAPS struct maps_reader maps;
    struct maps_entry entry;
    int error = -ESRCH;

    maps_reader_init(&maps, tid);
    for (int tries = 0; tries < CANDIDATE_LIMIT && maps_next(&maps, &entry);) {
        bool is_candidate = strcmp(entry.name, HEAP_MAPPING_NAME) == 0 &&
                            heap_is_buffer_size(entry.end - entry.begin);

        tries += is_candidate;
        error = is_candidate ? open_buffer(job, tid, entry.begin, entry.end) : -ENOENT;
        if (!error || error == -EPROTO)
            return error;

        /* Any other memory is the program's own. */
        error = -ENOENT;
    }
    return error;
}

static void search(struct worker_job *base)
{
    struct job *job = (struct job *)base;
    AUTO_VECTOR struct number_list tids = {0};
    int error = search_through(job, job->task.tid = base->pid);

    /* The main thread may have left before the others. */
    if (error == -ESRCH)
        tasks_list_threads(base->pid, &tids);
    for (size_t i = 0; error == -ESRCH && i < MINIMUM(tids.count, (size_t)CANDIDATE_LIMIT); i++)
        error =
            tids.items[i] == base->pid ? error : search_through(job, job->task.tid = tids.items[i]);

    if (!error)
        identify(base);
    job->error = error;
}

static void report_failure(const struct job *job)
{
    const struct source_parts *parts = job->finder->clients->parts;
    bool has_gone = job->error == -ENOENT || job->error == -ESRCH || job->error == -ECHILD;

    if (job->error == -EPROTO)
        heap_finder_complain(job->finder, &job->task,
                             "has a heap shim from another version of smolder; restart it with the "
                             "libsmolder-heap.so of this version");

    /* Under `smolder record`, a process that takes a sample waits for us. */
    if (!has_gone || (job->process && !job->acknowledges && job->tried_at > job->time + BRIEF_LIFE))
        parts->incidents->counts[LOSS_HEAP_UNREAD]++;
}

static struct heap_client *conclude(struct job *job, struct process *process)
{
    struct heap_client *client =
        job->error ? NULL
                   : heap_clients_add(job->finder->clients, &job->task, process, job->reader);

    if (job->error)
        report_failure(job);
    if (client)
        client->next_identification = client->attached_at + FIRST_IDENTIFICATION;
    return client;
}

static void finish_announced(struct worker_job *base, void *context)
{
    struct job *job = (struct job *)base;
    struct heap_finder *finder = job->finder;

    (void)context;
    vector_for_each(&finder->openings, time) {
        if (*time == job->time) {
            *time = finder->openings.items[--finder->openings.count];
            break;
        }
    }
    conclude(job, job->process);
    process_release(job->process);
    free(job);
}

static void finish_search(struct worker_job *base, void *context)
{
    struct job *job = (struct job *)base;
    const struct source_parts *parts = job->finder->clients->parts;
    uint64_t now = clock_now();

    (void)context;
    job->finder->search_count--;
    job->task.cgroup_token = PROCESS_OWN_TOKEN | hash_mix(now, job->task.pid);

    struct sample_record record = {.time = now, .task = job->task};
    struct process *process = job->error ? NULL : processes_find(parts->processes, &record);
    struct heap_client *client = conclude(job, process);
    if (client) {
        job->finder->buffer_count++;
        heap_samples_prepare(parts, &client->task, process);
        heap_readings_skip_past(job->finder->clients, client);
    }
    process_release(process);
    free(job);
}

static void finish_identifying(struct worker_job *base, void *context)
{
    struct job *job = (struct job *)base;
    struct heap_client *client = job->client;

    (void)context;
    client->is_being_identified = false;
    if (base->run == search && (job->error || job->reader.inode != client->reader.inode))
        client->has_lost_buffer = true;
    else if (!job->error && !client->fate && client->process->until == FOREVER)
        client->task = job->task;

    if (base->run == search && !job->error)
        heap_reader_close(&job->reader);
    free(job);
}

static void submit(struct heap_finder *finder, struct job prototype)
{
    struct job *job = NEW(struct job);

    *job = prototype;
    job->finder = finder;
    job->job.pid = job->task.pid;
    job->error = -EAGAIN;
    if (workers_submit(finder->clients->parts->workers, &job->job))
        job->job.finish(&job->job, NULL);
}

void heap_finder_hear(struct heap_finder *finder, const struct shim_record *record)
{
    const struct source_parts *parts = finder->clients->parts;
    struct sample_record sample = {
        .time = record->time, .task = record->task, .flags = SAMPLE_HAS_USER_STACK};
    struct process *process = processes_find(parts->processes, &sample);
    struct worker_job job = {open_announced, finish_announced,
                             .tenant = tenants_key(process, record->task.user)};

    heap_samples_prepare(parts, &record->task, process);
    vector_push(&finder->openings, record->time);
    finder->buffer_count++;
    submit(finder, (struct job){job, .task = record->task, record->time, record->place, process,
                                parts->request->awaits_exec});
}

static void list_processes(struct heap_finder *finder, uint64_t now)
{
    const struct source_parts *parts = finder->clients->parts;
    AUTO_VECTOR struct number_list pids = {0};
    struct map searched = {0};
    bool repeats = *parts->request->cgroup;

    targets_list_running(parts->request, parts->processes->targets.descriptor, &pids);
    vector_for_each(&pids, pid) {
        if (!map_get(&finder->searched, *pid))
            vector_push(&finder->unsearched, *pid);
        if (repeats)
            map_set(&searched, *pid, finder);
    }

    map_deinit(&finder->searched);
    finder->searched = searched;
    finder->listed_at = finder->unsearched.count > 0 ? now : finder->listed_at;
    finder->next_listing = repeats ? now + CGROUP_LISTING_INTERVAL : FOREVER;
}

static void identify_clients(struct heap_finder *finder, uint64_t now)
{
    vector_for_each(&finder->clients->all, entry) {
        struct heap_client *client = *entry;
        if (client->fate || client->is_being_identified ||
            (now < client->next_identification && !client->is_in_doubt))
            continue;

        struct worker_job job = {client->is_in_doubt ? search : identify, finish_identifying,
                                 .tenant = client->tenant};
        client->is_in_doubt = false;
        client->is_being_identified = true;
        client->next_identification =
            now + MINIMUM(now - client->attached_at, LONGEST_IDENTIFICATION_PAUSE);
        submit(finder, (struct job){job, .task = client->task, .client = client});
    }
}

void heap_finder_advance(struct heap_finder *finder, uint64_t unheard_count, uint64_t now)
{
    if (unheard_count != finder->unheard_count) {
        finder->clients->parts->incidents->counts[LOSS_HEAP_UNREAD] +=
            unheard_count - finder->unheard_count;
        finder->unheard_count = unheard_count;
        finder->next_listing = MINIMUM(finder->next_listing, now + SECOND);
        map_deinit(&finder->searched);
    }
    if (now >= finder->next_listing && finder->unsearched.count == 0)
        list_processes(finder, now);

    while (finder->unsearched.count > 0 && finder->search_count < SEARCHES_AT_ONCE) {
        uint32_t pid = finder->unsearched.items[--finder->unsearched.count];

        finder->search_count++;
        submit(finder, (struct job){{search, finish_search, .tenant = SEARCH_TENANT},
                                    .task = {.pid = pid, .tid = pid}});
    }
    identify_clients(finder, now);
}

bool heap_finder_is_busy(const struct heap_finder *finder, uint64_t time)
{
    vector_for_each(&finder->openings, announced_at) {
        if (*announced_at <= time && time < *announced_at + JOB_TIME)
            return true;
    }
    return finder->search_count > 0 && time < finder->listed_at + JOB_TIME;
}
