#include "lib/event/event.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

bool event_equals(const struct event *left, const struct event *right)
{
    return left->type == right->type &&
           memcmp(left->config, right->config, sizeof(left->config)) == 0 &&
           left->excludes_user == right->excludes_user &&
           left->excludes_kernel == right->excludes_kernel;
}

bool event_is_clock(const struct event *event)
{
    return event->type == PERF_TYPE_SOFTWARE && (event->config[0] == PERF_COUNT_SW_CPU_CLOCK ||
                                                 event->config[0] == PERF_COUNT_SW_TASK_CLOCK);
}

bool event_counts_faults(const struct event *event, enum perf_sw_ids kind)
{
    return event->type == PERF_TYPE_SOFTWARE &&
           (event->config[0] == kind || event->config[0] == PERF_COUNT_SW_PAGE_FAULTS);
}

struct perf_event_attr event_attributes(const struct event *event)
{
    return (struct perf_event_attr){
        .type = event->type,
        .config = event->config[0],
        .config1 = event->config[1],
        .config2 = event->config[2],
        .exclude_user = event->excludes_user != 0,
        .exclude_kernel = event->excludes_kernel != 0,
    };
}

int event_open(struct perf_event_attr *attributes, int cpu)
{
    attributes->size = sizeof(*attributes);

    int event = (int)syscall(SYS_perf_event_open, attributes, cpu < 0 ? 0 : -1, cpu, -1,
                             PERF_FLAG_FD_CLOEXEC);
    return event < 0 ? -errno : event;
}
