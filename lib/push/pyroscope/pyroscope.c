#include "lib/push/pyroscope/pyroscope.h"

#include "lib/push/pyroscope/lookup.h"
#include "lib/push/pyroscope/replies.h"
#include "lib/push/pyroscope/series.h"

/* A position that has no plan beside it was reached with this limit, and in order of type. */
#define UNRECORDED_SERVICE_LIMIT 200

struct pyroscope {
    struct exporter exporter;
    struct push_client *client;
    struct series_plan plan;
};

static const struct push_method push_method = {
    .path = "/push.v1.PusherService/Push",
    .content_type = "application/proto",
    .seconds = 30,
    /* An error may quote all of a series' labels. */
    .reply_limit = 65536,
};

static char *write_plan(const struct exporter *exporter, bool is_begun)
{
    struct series_plan plan = ((const struct pyroscope *)exporter)->plan;

    plan.service_limit = is_begun ? UNRECORDED_SERVICE_LIMIT : 0;
    plan.is_by_type = is_begun;
    return series_plan_format(&plan);
}

static int build(const char *text, const struct profile *window, struct push_parts *parts)
{
    CLEANUP(series_plan_deinit) struct series_plan plan = {0};
    int error = series_plan_parse(&plan, text);

    if (!error)
        series_build(&plan, window, parts);
    return error;
}

static struct push_answer send_parts(struct exporter *exporter, const struct buffer *body,
                                     const atomic_ullong *deadline)
{
    struct pyroscope *pyroscope = (struct pyroscope *)exporter;
    struct push_answer answer = push_client_post(pyroscope->client, &push_method, body, deadline);

    replies_classify_push(&answer);
    return answer;
}

static struct push_answer find_stored(struct exporter *exporter, const struct push_parts *parts,
                                      const bool *is_in_doubt, bool *is_shown,
                                      const atomic_ullong *deadline)
{
    struct pyroscope *pyroscope = (struct pyroscope *)exporter;

    return lookup_find_stored(pyroscope->client, parts, is_in_doubt, is_shown, deadline);
}

static void destroy(struct exporter *exporter)
{
    struct pyroscope *pyroscope = (struct pyroscope *)exporter;

    push_client_destroy(pyroscope->client);
    series_plan_deinit(&pyroscope->plan);
    free(pyroscope);
}

const struct exporter_type pyroscope_exporter = {
    /* The server refuses what began over an hour ago. */
    .age_limit = 3540 * SECOND,
    /* Half of the rate, and half of the burst, that it allows a tenant. */
    .bytes_per_second = 2U << 20,
    .request_size_limit = 1U << 20,
    /* As many as it works on at once. Its v2 storage takes half a second even for one. */
    .request_part_limit = 256,
    .flush_delay = LOOKUP_FLUSH_DELAY,

    .write_plan = write_plan,
    .build = build,
    .send = send_parts,
    .blames = replies_blame,
    .find_stored = find_stored,
    .destroy = destroy,
};

int pyroscope_create(const struct push_settings *settings, struct series_plan plan,
                     struct exporter **exporter)
{
    struct pyroscope *pyroscope = NEW(struct pyroscope);

    *pyroscope = (struct pyroscope){{&pyroscope_exporter}, .plan = plan};
    int error = push_client_create(settings, push_method.path, &pyroscope->client);
    if (error) {
        destroy(&pyroscope->exporter);
        return error;
    }

    push_client_add_header(pyroscope->client, "Connect-Protocol-Version", "1");
    if (settings->tenant)
        push_client_add_header(pyroscope->client, "X-Scope-OrgID", settings->tenant);
    *exporter = &pyroscope->exporter;
    return 0;
}
