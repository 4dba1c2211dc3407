#include "daemon/collector/process/files/closer.h"

#include "lib/base/hash/index.h"
#include "lib/ipc/parcel.h"
#include "lib/object/identity.h"

#define BATCH_SIZE 16

struct close_job {
    struct worker_job job;
    struct closer *closer;
    struct closing_list closings;
};

static void run_job(struct worker_job *base)
{
    vector_for_each(&((struct close_job *)base)->closings, closing) {
        AUTO_CLOSE int guard =
            closing->handle && closing->is_parcel ? parcel_open_guard(closing->descriptor) : -1;

        closing->is_deleted =
            closing->handle && file_is_deleted(guard >= 0 ? guard : closing->descriptor);
        close(closing->descriptor);
    }
}

static void finish_job(struct worker_job *base, void *context)
{
    struct close_job *job = (struct close_job *)base;

    (void)context;
    vector_for_each(&job->closings, closing) {
        if (closing->is_deleted)
            job->closer->note_deleted(job->closer->context, closing->handle);
    }
    vector_deinit(&job->closings);
    free(job);
}

/* Moves those of one device and tenant from the list to a job. */
static struct close_job *create_job(struct closer *closer, struct closing_list *list)
{
    struct close_job *job = NEW(struct close_job);
    uint64_t device = list->items[0].device;
    uint64_t tenant = list->items[0].tenant;
    size_t kept = 0;

    /* It names no device, so that it is done even while another job hangs there. */
    job->job = (struct worker_job){run_job, finish_job,
                                   WORKER_QUEUE(hash_bytes(&device, sizeof(device))), tenant};
    job->closer = closer;

    vector_for_each(list, closing) {
        if (closing->device == device && closing->tenant == tenant)
            vector_push(&job->closings, *closing);
        else
            list->items[kept++] = *closing;
    }
    list->count = kept;
    return job;
}

void closer_flush(struct closer *closer)
{
    AUTO_VECTOR struct closing_list list = closer->pending;

    closer->pending = (struct closing_list){0};
    while (list.count > 0)
        workers_submit_always(closer->workers, &create_job(closer, &list)->job);
}

void closer_add(struct closer *closer, struct closing closing)
{
    if (closing.descriptor < 0)
        return;

    vector_push(&closer->pending, closing);
    if (closer->pending.count >= BATCH_SIZE)
        closer_flush(closer);
}
