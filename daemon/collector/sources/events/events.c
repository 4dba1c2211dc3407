#include "daemon/collector/sources/events/events.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

#include "daemon/collector/kernel/features.h"
#include "daemon/collector/kernel/perf_ring.h"

static void set_rate(struct perf_event_attr *attributes, const struct request *request,
                     const struct event *event)
{
    if (request_thinned_rate(request, event)) {
        attributes->sample_period = 1;
    } else if (event->period) {
        attributes->sample_period = event->period;
    } else {
        attributes->freq = 1;
        attributes->sample_freq = event->frequency ? event->frequency : request->rate;
    }
}

static int open_event(const struct request *request, const struct event *event, uint32_t cpu)
{
    struct perf_event_attr attributes = event_attributes(event);

    /* Its turns with others could not be allowed for. Pinned, it counts in full or fails to be
     * read. */
    attributes.pinned = !event->is_sampled && event->type != PERF_TYPE_SOFTWARE &&
                        !kernel_features_has_counter_times();
    attributes.disabled = 1;
    if (event->is_sampled) {
        perf_ring_describe(&attributes);
        set_rate(&attributes, request, event);
    }
    return event_open(&attributes, (int)cpu);
}

static int attach(int descriptor, int program, size_t index, int records)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = index);

    if (ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, records))
        return -errno;
    return bpf_link_create(program, descriptor, BPF_PERF_EVENT, &options);
}

int cpu_events_open(struct cpu_events *events, const struct request *request,
                    const struct sampler_descriptors *sampler, uint32_t cpu, int records)
{
    for (; events->count < request->event_count; events->count++) {
        size_t index = events->count;
        const struct event *event = &request->events[index];
        uint32_t place = (uint32_t)(cpu * request->event_count + index);

        AUTO_CLOSE int descriptor = open_event(request, event, cpu);
        if (descriptor < 0)
            return descriptor;

        AUTO_CLOSE int link =
            event->is_sampled ? attach(descriptor, sampler->event_program, index, records) : -1;
        if (event->is_sampled && link < 0)
            return link;
        if (bpf_map_update_elem(sampler->counted_events, &place, &descriptor, BPF_ANY))
            return -errno;

        events->descriptors[index] = TAKE_DESCRIPTOR(descriptor);
        events->links[index] = TAKE_DESCRIPTOR(link);
    }
    return 0;
}

void cpu_events_close(struct cpu_events *events)
{
    while (events->count > 0) {
        cleanup_descriptor(&events->links[--events->count]);
        cleanup_descriptor(&events->descriptors[events->count]);
    }
}

void cpu_events_enable(const struct cpu_events *events, bool is_enabled)
{
    for (size_t i = 0; i < events->count; i++)
        ioctl(events->descriptors[i], is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
              0);
}
