#include "daemon/server/config/named_files.h"

#include <limits.h>

#include "daemon/server/http/http.h"
#include "lib/base/clock.h"
#include "lib/push/pyroscope/pyroscope.h"

#define JITTER_LIMIT (5 * SECOND)

static void plan_labels(struct series_plan *plan, const struct capture_settings *settings,
                        const struct capture_settings *running)
{
    char host[HOST_NAME_MAX + 1] = {0};

    if (gethostname(host, sizeof(host) - 1) == 0 && *host)
        series_plan_add(plan, "host", host);
    series_plan_add(plan, "state", NULL);
    series_plan_add(plan, "gpu", NULL);
    vector_for_each(&settings->labels, label)
        series_plan_add(plan, label->key, label->value);
    vector_for_each(&running->variable_labels, label)
        series_plan_add(plan, label->key, NULL);
}

int named_files_load(struct named_files *files, const struct server_settings *settings,
                     const struct server_settings *running)
{
    int error = access_load(&files->access, &settings->access, &running->address);
    if (error || (error = http_check_certificate(&files->access)) || !settings->push.url)
        return error;

    struct series_plan plan = {.sends_wall =
                                   profile_types_has(&running->capture.types, PROFILE_TYPE_WALL)};
    plan_labels(&plan, &settings->capture, &running->capture);

    files->target = NEW(struct push_target);
    files->target->jitter = MINIMUM(running->capture.window / 2, JITTER_LIMIT);
    return pyroscope_create(&settings->push, plan, &files->target->exporter);
}

void named_files_deinit(struct named_files *files)
{
    access_deinit(&files->access);
    push_target_destroy(TAKE(files->target));
}
