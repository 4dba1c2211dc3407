#include "daemon/server/api/profile_request.h"

#include "daemon/server/api/answer.h"
#include "daemon/server/api/future.h"
#include "daemon/server/api/label_keys.h"

struct job {
    const struct query *query;
    /* What a request for the future keeps while it waits. */
    struct profile *merged;
    struct gathered base;
};

static bool answer_at_once(struct request *request, void *context)
{
    const struct query *query = ((struct job *)context)->query;
    AUTO_GATHERED struct gathered current = {0};
    AUTO_GATHERED struct gathered base = {0};

    return future_count_waits(request, query) && label_keys_check(request, query) &&
           (query->base.has_begin ? gather_comparison(request, query, &current, &base)
                                  : gather_profile(request, query, &current)) &&
           answer_write(request, query, &current, &base);
}

/* The future has nothing that the base has, and a mistake should show before the wait. */
static bool prepare_to_wait(struct request *request, void *context)
{
    struct job *job = context;

    gathered_deinit(&job->base);
    return future_count_waits(request, job->query) && label_keys_check(request, job->query) &&
           (!job->query->base.has_begin || (gather_base(request, job->query, &job->base) &&
                                            future_keep(request, &job->base.profile)));
}

static bool answer_after_waiting(struct request *request, void *context)
{
    struct job *job = context;
    AUTO_GATHERED struct gathered current = {0};

    if (future_shows_change(request, job->query)) {
        AUTO_PROFILE struct profile *first = profile_retain(job->base.profile);
        AUTO_GATHERED struct gathered base = {0};

        return gather_merged(request, job->query, &first, &base) &&
               gather_merged(request, job->query, &job->merged, &current) &&
               answer_write(request, job->query, &current, &base);
    }

    return gather_merged(request, job->query, &job->merged, &current) &&
           answer_write(request, job->query, &current, &job->base);
}

static void answer_future(struct request *request, struct job *job)
{
    const struct query *query = job->query;
    bool is_ready = !query->base.has_begin && label_keys_are_current(request->feed, query);

    if ((is_ready || request_run(request, prepare_to_wait, job)) &&
        future_gather(request, query, &job->base.profile, &job->merged))
        request_run(request, answer_after_waiting, job);

    profile_release(job->merged);
    gathered_deinit(&job->base);
}

void profile_request_answer(struct request *request, const struct query *query)
{
    struct job job = {query};

    if (!request_join(request, query->duration > 0) || !future_count_waits(request, query))
        return;

    if (query->duration)
        answer_future(request, &job);
    else
        request_run(request, answer_at_once, &job);
}
