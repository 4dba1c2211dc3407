#include "daemon/collector/collector.h"

#include "bpf/sampler.skel.h"
#include "daemon/collector/early_surveys.h"
#include "daemon/collector/kernel/host.h"
#include "lib/base/log.h"
#include "lib/ipc/spawn.h"

#define OPEN_FILE_LIMIT 4096
#define RESERVED_DESCRIPTORS (80 + 2 * OPEN_MEMORY_LIMIT)

static size_t open_file_limit(const struct request *request)
{
    int64_t limit = (int64_t)MINIMUM(host_raise_descriptor_limit(), (uint64_t)INT32_MAX);
    int64_t spare = limit - RESERVED_DESCRIPTORS -
                    2 * (1 + (int64_t)request->event_count) * sysconf(_SC_NPROCESSORS_CONF);

    return (size_t)MAXIMUM(MINIMUM(spare, OPEN_FILE_LIMIT), 8);
}

static int load_programs(struct collector *collector)
{
    int error = sampler_create(&collector->incidents, &collector->sampler);
    if (error)
        return error;

    collector->parts = (struct source_parts){
        .request = &collector->request,
        .bpf = sampler_bpf(collector->sampler),
        .streams = collector->streams,
        .controls = sampler_controls(collector->sampler),
        .incidents = &collector->incidents,
        .cpus = &collector->cpus,
        .landmarks = &collector->landmarks,
        .processes = &collector->processes,
        .files = &collector->files,
        .workers = collector->workers,
        .inspectors = &collector->inspectors,
        .attachments = &collector->attachments,
        .stepper_loader = &collector->attachments.stepper_loader,
        .functions = &collector->functions,
        .recorder = &collector->recorder,
        .slices = &collector->slices,
        .pipeline = &collector->pipeline,
    };
    slice_streams_name(collector->streams, collector->request.measures);
    return sources_configure(&collector->sources, &collector->parts)
               ?: sampler_load(collector->sampler, &collector->request);
}

static int init_processes(struct collector *collector, const struct sampler_bpf *bpf)
{
    kernel_code_init(&collector->kernel_code, collector->sampler);
    processes_init(&collector->processes, kernel_map_of(bpf->maps.walk_tables),
                   kernel_map_of(bpf->maps.targets));
    collector->processes.tables.steppers_map = kernel_map_of(bpf->maps.steppers);
    lookups_init(&collector->lookups, &collector->request, collector->workers, &collector->spawner,
                 &collector->processes, &collector->files);
    sideband_init(&collector->sideband, &collector->cpus, &collector->moves,
                  &collector->kernel_code, &collector->processes, &collector->incidents);
    return moves_init(&collector->moves, bpf_map__fd(bpf->maps.moves));
}

static int start_decoder(void *inspectors)
{
    return inspectors_start(inspectors, (struct inspector_place){INSPECTOR_DECODER});
}

static int init_stacks(struct collector *collector, const struct sampler_bpf *bpf)
{
    collector->attachments = (struct attachments){kernel_map_of(bpf->maps.runtime_lists),
                                                  kernel_map_of(bpf->maps.runtime_processes),
                                                  &collector->incidents,
                                                  &collector->files,
                                                  {collector->workers, bpf}};
    functions_init(&collector->functions, kernel_map_of(bpf->maps.sent_functions),
                   &collector->incidents, start_decoder, &collector->inspectors);
    collector->finisher =
        (struct finisher){&collector->processes, &collector->lookups,  collector->workers,
                          &collector->pool,      &collector->unwinder, &collector->attachments,
                          &collector->functions, &collector->incidents};

    unwinder_init(&collector->unwinder, &collector->inspectors, &collector->lookups,
                  &collector->pool, &collector->attachments, &collector->functions);
    return rule_pool_init(&collector->pool, bpf_map__fd(bpf->maps.rule_pool),
                          kernel_map_of(bpf->maps.chunk_index))
               ?: inspector_client_start(&collector->unwinder.client);
}

static int init_parts(struct collector *collector)
{
    const struct sampler_bpf *bpf = sampler_bpf(collector->sampler);

    collector->recorder =
        (struct recorder){&collector->request, &collector->files, &collector->functions,
                          &collector->kernel_code, host_kernel_frame_limit()};
    pipeline_init(&collector->pipeline, &collector->processes, &collector->finisher,
                  sources_sample_observer(&collector->sources));

    int error = init_processes(collector, bpf) ?: init_stacks(collector, bpf);
    return error ? log_error(error, "cannot start the collector: %s", strerror(-error)) : 0;
}

static void begin_sampling(struct collector *collector)
{
    const struct request *request = &collector->request;
    volatile struct sampler_controls *controls = sampler_controls(collector->sampler);
    struct slice_settings settings = {collector->streams, request->window,
                                      request->lets_slices_grow,
                                      request->measures & MEASURE_TIMELINE};

    slices_init(&collector->slices, settings, clock_now());
    collector->is_sampling = true;
    collector_set_rate(collector, request->rate);
    controls->known_until = collector->slices.origin;
    controls->counting_since = collector->slices.origin;
    sources_start(&collector->sources);
}

int collector_start(struct collector *collector)
{
    const struct request *request = &collector->request;

    *collector = (struct collector){.cpus.wakeup = -1, .inspectors.program = -1};
    int error = request_receive(&collector->request, SPAWN_SOCKET);
    if (error || (error = host_check()))
        return error;

    if (!request->shows_bpf_log)
        libbpf_set_print(NULL);
    host_reserve_descriptors(2 * OPEN_FILE_LIMIT);
    if ((error = spawner_init(&collector->spawner)) ||
        (error = workers_create(&collector->workers)))
        return log_error(error, "cannot start a thread: %s", strerror(-error));

    files_init(&collector->files, collector->workers, &collector->incidents,
               open_file_limit(request));
    if ((error = inspectors_init(&collector->inspectors, &collector->spawner, &collector->files,
                                 request->bounds_inspectors)) ||
        (error = load_programs(collector)) || (error = init_parts(collector)) ||
        (error = sources_attach(&collector->sources)) ||
        (error = cpus_init(&collector->cpus, request, sources_cpu_observer(&collector->sources))))
        return error;

    early_surveys_take(&collector->finisher, &collector->sideband, request);
    begin_sampling(collector);
    return 0;
}

void collector_stop(struct collector *collector)
{
    cpus_deinit(&collector->cpus);
    sources_stop(&collector->sources);
    moves_deinit(&collector->moves);
    rule_pool_deinit(&collector->pool);
    sampler_destroy(collector->sampler);
    inspectors_deinit(&collector->inspectors);
}

void collector_set_rate(struct collector *collector, uint32_t rate)
{
    volatile struct sampler_controls *controls = sampler_controls(collector->sampler);
    if (rate == collector->rate)
        return;

    collector->rate = rate;
    collector->slices.period = SECOND / rate;
    controls->cpu_period = SECOND / rate;
    controls->wait_threshold = collector->request.measures & MEASURE_EVERY_WAIT ? 1 : SECOND / rate;
    if (collector->is_sampling)
        sources_set_period(&collector->sources, SECOND / rate);
}

void collector_end_sampling(struct collector *collector)
{
    if (collector->is_sampling)
        sources_set_period(&collector->sources, 0);
    collector->is_sampling = false;
}

struct collector_status collector_describe(const struct collector *collector)
{
    struct collector_status status = {
        .samples = collector->pipeline.sample_count,
        .samples_finished_in_bpf = collector->pipeline.finished_in_bpf_count,
        .wait_threshold = sampler_controls(collector->sampler)->wait_threshold,
        .rate = collector->rate,
        .cpus = cpus_count_sampled(&collector->cpus),
        .processes = (uint32_t)collector->processes.by_pid.count,
        .open_files = (uint32_t)collector->files.open_count,
        .rule_chunks = (uint32_t)collector->pool.by_key.count,
        .collector_pid = (uint32_t)getpid(),
    };

    inspectors_describe(&collector->inspectors, &status);
    sources_describe(&collector->sources, &status);
    return status;
}
