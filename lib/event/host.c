#include "lib/event/host.h"

#include <errno.h>

#include "lib/base/cursor.h"
#include "lib/base/log.h"
#include "lib/event/generic.h"
#include "lib/event/pmu.h"
#include "lib/event/spelling.h"

#define PROBE_PERIOD (1U << 30)

int event_probe(const struct event *event)
{
    struct perf_event_attr attributes = event_attributes(event);

    attributes.disabled = 1;
    attributes.sample_period = event->is_sampled ? PROBE_PERIOD : 0;
    AUTO_CLOSE int descriptor = event_open(&attributes, -1);

    /* Someone without privilege may still be allowed to watch their own code. */
    if (descriptor == -EACCES) {
        attributes.exclude_kernel = 1;
        descriptor = event_open(&attributes, -1);
    }
    return MINIMUM(descriptor, 0);
}

void event_list_available(const char *separator, struct buffer *text)
{
    AUTO_BUFFER struct buffer names = {0};
    const char *before = "";

    generic_list(&names);
    pmu_list(EVENT_DEVICES, &names);
    for (struct cursor cursor = cursor_over(names.items, names.count); cursor.left > 0;) {
        const char *name = cursor_string(&cursor);
        struct event event;

        if (event_parse(name, EVENT_DEVICES, &event) == 0 && event_probe(&event) == 0) {
            buffer_format(text, "%s%s", before, name);
            before = separator;
        }
    }
}

int event_report_failure(const struct event *event, int error)
{
    AUTO_BUFFER struct buffer available = {0};
    struct event counted = *event;

    counted.is_sampled = false;
    if (event->is_sampled && event_probe(event) && event_probe(&counted) == 0)
        return log_error(error,
                         "this host can count the event %s, but not sample it; use 'smolder stat'",
                         event->name);
    if (event_probe(event) == 0)
        return log_error(error,
                         "cannot open the event %s on every CPU: %s; lower its rate, or if only "
                         "some CPUs have it, list those with --cpus",
                         event->name, strerror(-error));

    event_list_available(", ", &available);
    return log_error(error, "this host has no event %s; it has %s", event->name,
                     buffer_text(&available));
}
