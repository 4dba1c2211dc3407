#include "cmd/smolder/session/sampling.h"

#include <errno.h>

#include "lib/base/log.h"

int sampling_settings_finish(struct sampling_settings *settings, char **rest)
{
    struct capture_settings *capture = &settings->session.capture;

    if (capture->events.derived_count > 0)
        return log_error(-EINVAL, "--event: a derived value cannot be sampled, because it has no "
                                  "stacks; use 'smolder stat'");
    if (capture->types.count == 0 && capture->events.count == 0 &&
        capture->probe_options.count == 0)
        profile_types_add(&capture->types, PROFILE_TYPE_CPU);
    return session_settings_finish(&settings->session, rest);
}
