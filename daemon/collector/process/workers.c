#include "daemon/collector/process/workers.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/eventfd.h>

#include "lib/base/clock.h"
#include "lib/base/shares/time_shares.h"

#define THREAD_LIMIT 64
#define THREAD_STACK_SIZE (512U << 10)
#define WAITING_LIMIT 8192
/* A job that is done may hold descriptors. */
#define DONE_LIMIT 16
#define STUCK_AFTER (100 * MILLISECOND)
/* A tenant that has used less of the workers' time than this lately keeps its place in the queue.
 */
#define MODEST_TIME (20 * MILLISECOND)
#define SHARE_RATIO 4

struct job_list {
    VECTOR_FIELDS(struct worker_job *);
};

struct workers {
    int wakeup;
    VECTOR(pthread_t) threads;
    struct job_list collected;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct job_list waiting;
    struct job_list running;
    struct job_list done;
    uint64_t last_started_at;
    struct time_shares used;
    bool is_ending;
};

static bool may_start(const struct workers *workers, const struct worker_job *job)
{
    size_t tenant_count = 0;

    vector_for_each(&workers->running, entry) {
        const struct worker_job *other = *entry;

        if (other->entered_device_at ? job->device == other->device
                                     : job->pid && job->pid == other->pid)
            return false;

        /* Seeking a file by path can hang before its device is reached, so these count double. */
        if (job->tenant && job->tenant == other->tenant)
            tenant_count += job->device && job->device == other->device ? 2 : 1;
    }
    return tenant_count < WORKERS_PER_TENANT;
}

static void move_job(struct worker_job *job, struct job_list *from, struct job_list *to)
{
    size_t index = 0;

    while (from->items[index] != job)
        index++;
    vector_remove(from, index, 1);
    vector_push(to, job);
}

static struct worker_job *next_job(const struct workers *workers)
{
    struct worker_job *best = NULL;
    uint64_t least_used = FOREVER;
    uint64_t now = clock_now();

    if (workers->done.count >= DONE_LIMIT)
        return NULL;

    vector_for_each(&workers->waiting, entry) {
        struct worker_job *job = *entry;
        if ((best && best->tenant == job->tenant) || !may_start(workers, job))
            continue;

        uint64_t used = time_shares_used(&workers->used, job->tenant, now);
        if (used < MODEST_TIME)
            return job;
        if (used < least_used) {
            best = job;
            least_used = used;
        }
    }
    return best;
}

static void *work(void *argument)
{
    struct workers *workers = argument;

    pthread_mutex_lock(&workers->lock);
    while (!workers->is_ending) {
        struct worker_job *job = next_job(workers);
        if (!job) {
            if (workers->done.count > 0)
                eventfd_write(workers->wakeup, 1);
            pthread_cond_wait(&workers->changed, &workers->lock);
            continue;
        }

        move_job(job, &workers->waiting, &workers->running);
        uint64_t began = workers->last_started_at = clock_now();
        pthread_mutex_unlock(&workers->lock);

        job->run(job);

        pthread_mutex_lock(&workers->lock);
        uint64_t now = clock_now();
        time_shares_charge(&workers->used, job->tenant, now - began, now);
        move_job(job, &workers->running, &workers->done);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static int add_thread(struct workers *workers)
{
    pthread_t thread;
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    int error = pthread_create(&thread, &attributes, work, workers);
    pthread_attr_destroy(&attributes);

    if (!error)
        vector_push(&workers->threads, thread);
    return -error;
}

int workers_create(struct workers **result)
{
    struct workers *workers = *result = NEW(struct workers);

    workers->used = (struct time_shares){SHARE_RATIO, SECOND};
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->changed, NULL);
    workers->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return workers->wakeup < 0 ? -errno : add_thread(workers);
}

static bool has_jobs(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    size_t count = workers->waiting.count + workers->running.count + workers->done.count;
    pthread_mutex_unlock(&workers->lock);
    return count > 0;
}

void workers_destroy(struct workers *workers, void *context)
{
    for (; has_jobs(workers); usleep(1000)) {
        workers_collect(workers);
        workers_finish(workers, context);
    }

    pthread_mutex_lock(&workers->lock);
    workers->is_ending = true;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_broadcast(&workers->changed);

    vector_for_each(&workers->threads, thread)
        pthread_join(*thread, NULL);
    vector_deinit(&workers->threads);
    vector_deinit(&workers->collected);
    vector_deinit(&workers->waiting);
    vector_deinit(&workers->running);
    vector_deinit(&workers->done);
    time_shares_deinit(&workers->used);
    cleanup_descriptor(&workers->wakeup);
    free(workers);
}

int workers_wakeup(const struct workers *workers)
{
    return workers->wakeup;
}

static bool has_room_for(const struct workers *workers, const struct worker_job *job)
{
    size_t own_count = 0;

    if (workers->waiting.count < WAITING_JOBS_PER_TENANT)
        return true;

    vector_for_each(&workers->waiting, other) {
        own_count +=
            (*other)->tenant == job->tenant || (job->device && (*other)->device == job->device);
    }
    return own_count < WAITING_JOBS_PER_TENANT && workers->waiting.count < WAITING_LIMIT;
}

void workers_submit_always(struct workers *workers, struct worker_job *job)
{
    job->workers = workers;
    job->entered_device_at = 0;

    pthread_mutex_lock(&workers->lock);
    vector_push(&workers->waiting, job);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->changed);
}

int workers_submit(struct workers *workers, struct worker_job *job)
{
    pthread_mutex_lock(&workers->lock);
    bool has_room = has_room_for(workers, job);
    pthread_mutex_unlock(&workers->lock);

    if (has_room)
        workers_submit_always(workers, job);
    return has_room ? 0 : -EAGAIN;
}

void worker_job_set_on_device(struct worker_job *job, bool is_on_device)
{
    pthread_mutex_lock(&job->workers->lock);
    job->entered_device_at = is_on_device && job->device ? clock_now() : 0;
    pthread_mutex_unlock(&job->workers->lock);
}

void workers_list_devices(struct workers *workers, uint64_t before, struct device_list *devices)
{
    pthread_mutex_lock(&workers->lock);
    vector_for_each(&workers->running, job) {
        if ((*job)->entered_device_at && (*job)->entered_device_at < before)
            vector_push(devices, (*job)->device);
    }
    pthread_mutex_unlock(&workers->lock);
}

bool workers_has_job_for(struct workers *workers, uint32_t pid)
{
    bool has_job = false;

    pthread_mutex_lock(&workers->lock);
    vector_for_each(&workers->running, job)
        has_job |= (*job)->pid == pid;
    vector_for_each(&workers->waiting, job)
        has_job |= (*job)->pid == pid;
    pthread_mutex_unlock(&workers->lock);
    return has_job;
}

void workers_collect(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    size_t done_count = workers->done.count;
    if (done_count > 0) {
        eventfd_t ignored;

        eventfd_read(workers->wakeup, &ignored);
        vector_append(&workers->collected, workers->done.items, done_count);
        workers->done.count = 0;
    }

    bool is_held_up = workers->running.count > 0 &&
                      clock_now() > workers->last_started_at + STUCK_AFTER && next_job(workers);
    bool are_all_busy = workers->running.count == workers->threads.count;
    pthread_mutex_unlock(&workers->lock);

    if (done_count >= DONE_LIMIT || is_held_up)
        pthread_cond_broadcast(&workers->changed);
    if (is_held_up && are_all_busy && workers->threads.count < THREAD_LIMIT)
        add_thread(workers);
}

void workers_finish(struct workers *workers, void *context)
{
    vector_for_each(&workers->collected, job)
        (*job)->finish(*job, context);
    workers->collected.count = 0;
}
