#include "daemon/collector/process/workers.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/eventfd.h>

#include "lib/base/clock.h"
#include "lib/base/vector.h"

#define THREAD_LIMIT 8
#define WAITING_LIMIT 4096
/* A job that is done may hold descriptors. */
#define DONE_LIMIT 16
#define STUCK_AFTER (200 * MILLISECOND)

struct job_list {
    VECTOR_FIELDS(struct worker_job *);
};

struct workers {
    int wakeup;
    size_t thread_count;
    struct job_list collected;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct job_list waiting;
    struct job_list running;
    struct job_list done;
    uint64_t last_started_at;
};

static bool is_running_for(const struct workers *workers, uint32_t pid)
{
    vector_for_each(&workers->running, job) {
        if ((*job)->pid == pid)
            return true;
    }
    return false;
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
    vector_for_each(&workers->waiting, job) {
        if (workers->done.count < DONE_LIMIT && !is_running_for(workers, (*job)->pid))
            return *job;
    }
    return NULL;
}

static void *work(void *argument)
{
    struct workers *workers = argument;

    pthread_mutex_lock(&workers->lock);
    for (;;) {
        struct worker_job *job = next_job(workers);
        if (!job) {
            if (workers->done.count > 0)
                eventfd_write(workers->wakeup, 1);
            pthread_cond_wait(&workers->changed, &workers->lock);
            continue;
        }

        move_job(job, &workers->waiting, &workers->running);
        workers->last_started_at = clock_now();
        pthread_mutex_unlock(&workers->lock);

        job->run(job);

        pthread_mutex_lock(&workers->lock);
        move_job(job, &workers->running, &workers->done);
    }
    return NULL;
}

static int add_thread(struct workers *workers)
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, work, workers);

    if (!error) {
        pthread_detach(thread);
        workers->thread_count++;
    }
    return -error;
}

int workers_create(struct workers **result)
{
    struct workers *workers = *result = NEW(struct workers);

    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->changed, NULL);
    workers->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return workers->wakeup < 0 ? -errno : add_thread(workers);
}

int workers_wakeup(const struct workers *workers)
{
    return workers->wakeup;
}

int workers_submit(struct workers *workers, struct worker_job *job)
{
    pthread_mutex_lock(&workers->lock);
    bool has_room = workers->waiting.count < WAITING_LIMIT;
    if (has_room)
        vector_push(&workers->waiting, job);
    pthread_mutex_unlock(&workers->lock);

    pthread_cond_signal(&workers->changed);
    return has_room ? 0 : -EAGAIN;
}

bool workers_is_running(struct workers *workers, uint32_t pid)
{
    pthread_mutex_lock(&workers->lock);
    bool is_running = is_running_for(workers, pid);
    pthread_mutex_unlock(&workers->lock);
    return is_running;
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

    bool all_stuck = workers->running.count == workers->thread_count && next_job(workers) &&
                     clock_now() > workers->last_started_at + STUCK_AFTER;
    pthread_mutex_unlock(&workers->lock);

    if (done_count >= DONE_LIMIT)
        pthread_cond_broadcast(&workers->changed);
    if (all_stuck && workers->thread_count < THREAD_LIMIT)
        add_thread(workers);
}

void workers_finish(struct workers *workers, void *context)
{
    vector_for_each(&workers->collected, job)
        (*job)->finish(*job, context);
    workers->collected.count = 0;
}
