#include "daemon/collector/sources/events/events.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

#include "bpf/sampler.skel.h"
#include "daemon/collector/kernel/features.h"
#include "lib/event/host.h"
#include "lib/profile/derived/types.h"

struct cpu_events {
    size_t count;
    int descriptors[EVENT_LIMIT];
    /* To the BPF program, or -1 for an event that is only counted. */
    int links[EVENT_LIMIT];
};

struct events {
    const struct source_parts *parts;
    bool is_sampling;
    /* By CPU number. */
    VECTOR(struct cpu_events) all;
};

/* The samples a second that BPF is to keep of an event, or 0 if the kernel sets the pace. */
static uint32_t thinned_rate(const struct request *request, const struct event *event)
{
    if (event->type != PERF_TYPE_SOFTWARE || event_is_clock(event) || event->period)
        return 0;
    return event->frequency ? event->frequency : request->rate;
}

static void configure_event(const struct source_parts *parts, size_t index)
{
    const struct event *event = &parts->request->events[index];
    struct sampler_settings *settings = &parts->bpf->rodata->settings;

    settings->thinned_rates[index] = thinned_rate(parts->request, event);
    settings->minor_fault_events |= event_counts_faults(event, PERF_COUNT_SW_PAGE_FAULTS_MIN)
                                    << index;
    settings->major_fault_events |= event_counts_faults(event, PERF_COUNT_SW_PAGE_FAULTS_MAJ)
                                    << index;
    if (!event->is_sampled)
        return;

    parts->streams[SOURCE_FIRST_EVENT + index] = (struct slice_stream){
        event->name, event_is_clock(event) ? PROFILE_UNIT_TIME : PROFILE_UNIT_COUNT, event->period};
    bpf_program__set_autoload(parts->bpf->progs.sample_event, true);
}

static int configure(void *state, const struct source_parts *parts)
{
    uint32_t count = (uint32_t)parts->request->event_count;

    ((struct events *)state)->parts = parts;
    parts->bpf->rodata->settings.event_count = count;
    bpf_map__set_max_entries(parts->bpf->maps.counted_events,
                             (uint32_t)libbpf_num_possible_cpus() * count + 1);
    for (size_t i = 0; i < count; i++)
        configure_event(parts, i);
    return count > 0;
}

static void set_rate(struct perf_event_attr *attributes, const struct request *request,
                     const struct event *event)
{
    if (thinned_rate(request, event)) {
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

/* Opens the CPU's next event, disabled. The kernel reports any throttling in the CPU's ring. */
static int open_next(const struct source_parts *parts, const struct cpu *cpu,
                     struct cpu_events *open)
{
    const struct request *request = parts->request;
    const struct event *event = &request->events[open->count];
    uint32_t place = (uint32_t)(cpu->number * request->event_count + open->count);
    int program = bpf_program__fd(parts->bpf->progs.sample_event);

    AUTO_CLOSE int descriptor = open_event(request, event, cpu->number);
    if (descriptor < 0)
        return descriptor;

    AUTO_CLOSE int link =
        event->is_sampled ? attach(descriptor, program, open->count, cpu->records) : -1;
    if (event->is_sampled && link < 0)
        return link;
    if (bpf_map_update_elem(bpf_map__fd(parts->bpf->maps.counted_events), &place, &descriptor,
                            BPF_ANY))
        return -errno;

    open->descriptors[open->count] = TAKE_DESCRIPTOR(descriptor);
    open->links[open->count++] = TAKE_DESCRIPTOR(link);
    return 0;
}

static void enable(const struct cpu_events *open, bool is_enabled)
{
    for (size_t i = 0; i < open->count; i++)
        ioctl(open->descriptors[i], is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static int open_cpu(void *state, const struct cpu *cpu)
{
    struct events *events = state;
    const struct request *request = events->parts->request;

    while (events->all.count <= cpu->number)
        vector_push(&events->all, (struct cpu_events){0});

    struct cpu_events *open = &events->all.items[cpu->number];
    while (cpu->is_selected && open->count < request->event_count) {
        int error = open_next(events->parts, cpu, open);

        /* A CPU that has come online later is tried again and again. */
        if (error && events->parts->slices->origin)
            return error;
        if (error) {
            event_report_failure(&request->events[open->count], error);
            return -ECANCELED;
        }
    }
    enable(open, events->is_sampling);
    return 0;
}

static void close_cpu(void *state, const struct cpu *cpu)
{
    struct events *events = state;
    struct cpu_events *open =
        cpu->number < events->all.count ? &events->all.items[cpu->number] : NULL;

    while (open && open->count > 0) {
        cleanup_descriptor(&open->links[--open->count]);
        cleanup_descriptor(&open->descriptors[open->count]);
    }
}

static void set_period(void *state, uint64_t period)
{
    struct events *events = state;

    events->is_sampling = period > 0;
    vector_for_each(&events->all, open)
        enable(open, events->is_sampling);
}

static void stop(void *state)
{
    vector_deinit(&((struct events *)state)->all);
}

const struct source events_source = {
    .state_size = sizeof(struct events),
    .first_sample_source = SOURCE_FIRST_EVENT,
    .sample_source_count = EVENT_LIMIT,
    .configure = configure,
    .open_cpu = open_cpu,
    .close_cpu = close_cpu,
    .set_period = set_period,
    .stop = stop,
};
