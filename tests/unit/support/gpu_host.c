#include "tests/unit/support/gpu_host.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "bpf/sampler.skel.h"
#include "daemon/collector/sources/gpu/gpu.h"
#include "daemon/collector/sources/gpu/neighbours.h"
#include "lib/runtime/chain/walkers.h"

#define STOP_PATIENCE (60 * SECOND)

static struct gpu_host *current;

#define REPLACE(type, name, ...) \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

#pragma GCC diagnostic ignored "-Wunused-parameter"

int __real_clock_gettime(clockid_t clock, struct timespec *time);

REPLACE(int, clock_gettime, clockid_t clock, struct timespec *time)
{
    if (!current)
        return __real_clock_gettime(clock, time);

    *time = clock_to_timespec(current->now += current->clock_step);
    return 0;
}

/* A job ends only by saying so in its header. */
REPLACE(int, kill, pid_t pid, int signal)
{
    return 0;
}

REPLACE(int, bpf_program__set_autoload, struct bpf_program *program, bool is_wanted)
{
    return 0;
}

REPLACE(uint64_t, gpu_neighbours_advance, struct gpu_neighbours *neighbours,
        struct workers *workers, const struct gpu_clients *clients, uint64_t now)
{
    return now;
}

REPLACE(void, gpu_finder_advance, struct workers *workers, struct gpu_client *client, uint64_t now)
{
    struct gpu_job *job = &current->jobs[client->task.pid - 1];
    struct gpu_buffer buffer;

    if (job->client)
        return;
    if (gpu_buffer_open(dup(job->file), &buffer))
        abort();

    gpu_client_attach(client, buffer, now);
    job->client = client;
    current->budget = client->account.tenant->budget;
}

static int change_nothing(const struct kernel_map *map, const void *key, const void *value)
{
    return 0;
}

/* So samples with Python frames wait until their deadline. */
static int refuse_decoder(void *context)
{
    return -ENOSYS;
}

static void init_pipeline(struct gpu_host *host)
{
    struct kernel_map map = {change_nothing};

    processes_init(&host->processes, map, map);
    functions_init(&host->functions, map, &host->incidents, refuse_decoder, NULL);
    host->attachments = (struct attachments){map, map, &host->incidents};
    host->lookups = (struct lookups){
        .request = &host->request, .processes = &host->processes, .files = &host->files};
    host->finisher = (struct finisher){.processes = &host->processes,
                                       .lookups = &host->lookups,
                                       .unwinder = &host->unwinder,
                                       .attachments = &host->attachments,
                                       .functions = &host->functions,
                                       .incidents = &host->incidents};
    host->recorder = (struct recorder){&host->request, &host->files, &host->functions};
    pipeline_init(&host->pipeline, &host->processes, &host->finisher,
                  (struct sample_observer){gpu_source.observe, host->source});
}

struct gpu_host *gpu_host_create(uint32_t measures,
                                 void (*take_slice)(void *context, const struct slice *slice),
                                 void *context)
{
    static struct sampler_bpf programs;
    struct gpu_host *host = current = NEW(struct gpu_host);

    host->now = GPU_HOST_ORIGIN;
    host->take_slice = take_slice;
    host->context = context;
    host->request.measures = MEASURE_GPU | measures;
    host->source = memory_zeroed(1, gpu_source.state_size);
    host->parts = (struct source_parts){.request = &host->request,
                                        .bpf = &programs,
                                        .streams = host->streams,
                                        .incidents = &host->incidents,
                                        .processes = &host->processes,
                                        .functions = &host->functions,
                                        .recorder = &host->recorder,
                                        .slices = &host->slices,
                                        .pipeline = &host->pipeline};

    init_pipeline(host);
    slice_streams_name(host->streams, host->request.measures);
    gpu_source.configure(host->source, &host->parts);
    slices_init(&host->slices,
                (struct slice_settings){host->streams, 10 * SECOND,
                                        .keeps_events = measures & MEASURE_TIMELINE},
                host->now);
    return host;
}

void gpu_host_destroy(struct gpu_host *host)
{
    struct process *process;

    gpu_source.stop(host->source);
    free(host->source);
    pipeline_deinit(&host->pipeline);
    slices_deinit(&host->slices);
    functions_deinit(&host->functions);
    map_for_each(&host->processes.by_pid, process)
        process_release(process);
    map_deinit(&host->processes.by_pid);

    for (size_t i = 0; i < host->job_count; i++) {
        munmap(host->jobs[i].header, GPU_BUFFER_SIZE);
        close(host->jobs[i].file);
    }
    free(TAKE(current));
}

void gpu_host_turn(struct gpu_host *host, uint64_t elapsed)
{
    struct slices *slices = &host->slices;
    struct turn turn = {host->now + elapsed, host->now + elapsed};

    host->now = turn.now;
    slices_at(slices, MINIMUM(turn.now, slices->stop_time - 1));
    gpu_source.advance(host->source, &turn);
    pipeline_advance(&host->pipeline, turn.now);
    slices_advance(slices, MINIMUM(turn.now, gpu_source.settle(host->source, &turn)));

    for (struct slice *slice; (slice = slices_take(slices)); slice_destroy(slice))
        host->take_slice(host->context, slice);
}

static void take_next_turn(struct gpu_host *host, uint64_t latest)
{
    uint64_t due = MINIMUM(gpu_source.deadline(host->source), latest);

    gpu_host_turn(host, MAXIMUM(due, host->now + MILLISECOND) - host->now);
}

void gpu_host_run(struct gpu_host *host, uint64_t length)
{
    for (uint64_t end = host->now + length; host->now < end;)
        take_next_turn(host, end);
}

uint64_t gpu_host_stop(struct gpu_host *host)
{
    uint64_t stop_time = ++host->now;

    slices_stop(&host->slices, stop_time);
    while (host->slices.open.count > 0 && host->now < stop_time + STOP_PATIENCE)
        take_next_turn(host, host->now + 100 * MILLISECOND);
    return host->now - stop_time;
}

/* All is known of it already, so nothing is read from /proc. */
static void add_process(struct gpu_host *host, uint32_t pid, const char *service)
{
    processes_exec(&host->processes, pid, service, host->now);
    processes_map(&host->processes, pid,
                  &(struct mapping){GPU_JOB_CODE, 2 * GPU_JOB_CODE, .until = FOREVER});

    struct process *process = map_get(&host->processes.by_pid, pid);
    process->is_complete = true;
    process->name.read = memory_copy_string(service);
    process->perf_map_sought_at = FOREVER / 2;
    process_set_labels(process, NEW(struct process_labels));
    process->labels->is_offered = true;
}

struct gpu_job *gpu_host_add_job(struct gpu_host *host, uint32_t user, const char *service)
{
    struct gpu_job *job = &host->jobs[host->job_count++];
    uint32_t pid = (uint32_t)host->job_count;

    job->task = (struct task_identity){.pid = pid, .tid = pid, .comm = "job", .user = user};
    job->file = memfd_create(GPU_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (ftruncate(job->file, GPU_BUFFER_SIZE) || fcntl(job->file, F_ADD_SEALS, F_SEAL_SHRINK))
        abort();
    job->header = mmap(NULL, GPU_BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, job->file, 0);
    *job->header = (struct gpu_header){GPU_MAGIC, GPU_VERSION, GPU_SHIM_RECORDING,
                                       .walkers_checksum = chain_walkers_checksum};
    add_process(host, pid, service);

    struct shim_record record = {.time = ++host->now, .task = job->task};
    struct cursor bytes = cursor_over(&record, sizeof(record));
    gpu_source.accept_record(host->source, RECORD_SHIM, &bytes);
    gpu_host_turn(host, 1);
    return job;
}

void gpu_host_sample(struct gpu_host *host, const struct gpu_job *job, size_t frame_count)
{
    struct process *process = map_get(&host->processes.by_pid, job->task.pid);
    struct sample sample = {stacks_create_given(&job->task, 0, host->now, process)};

    sample.stacks->origin = STACKS_FROM_BPF;
    sample.stacks->record.flags = SAMPLE_HAS_USER_STACK;
    sample.stacks->record.source = SOURCE_CPU;
    sample.stacks->record.value = MILLISECOND;
    for (size_t i = 0; i < frame_count; i++)
        vector_push(&sample.stacks->user_frames, (struct unwind_frame){GPU_JOB_CODE + i});
    gpu_source.observe(host->source, &sample);
    sample_deinit(&sample);
}

bool gpu_job_write(struct gpu_job *job, uint32_t type, const void *record, size_t size)
{
    uint64_t position = job->header->head;
    uint64_t whole = sizeof(uint64_t) + (size + 7) / 8 * 8;
    uint64_t word = gpu_record_word(position, type, whole);
    char *place = (char *)job->header + GPU_HEADER_SIZE + position % GPU_RING_SIZE;

    if (position + whole - job->header->readers[0].position > GPU_RING_SIZE)
        return false;

    memset(place, 0, whole);
    memcpy(mempcpy(place, &word, sizeof(word)), record, size);
    job->header->head += whole;
    return true;
}

static bool has_frame(const struct profile *profile, uint32_t stack, const char *text)
{
    for (; stack; stack = profile->stacks.items[stack].parent) {
        uint32_t symbol = profile->frames.items[profile->stacks.items[stack].frame].symbol;

        if (strcmp(profile_string(profile, profile->symbols.items[symbol].name), text) == 0)
            return true;
    }
    return false;
}

uint64_t gpu_job_total(const struct slice *slice, uint32_t pid, enum sample_source source,
                       const char *text)
{
    const struct profile *profile = slice->profile;
    uint64_t sum = 0;

    profile_for_each(&profile->totals, total) {
        if (total->stream == slice->streams[source] &&
            profile_labels_hold(profile, total->labels, "pid", NULL, pid) &&
            (!text || has_frame(profile, total->stack, text)))
            sum += total->value;
    }
    return sum;
}
