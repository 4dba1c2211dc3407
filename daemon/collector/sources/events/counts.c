#include "daemon/collector/sources/events/counts.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "bpf/sampler.skel.h"
#include "lib/base/log.h"

/* Counts wait for the end of a grown slice only if there are fewer in the hash, and no process has
 * changed for this long. One that has ended is soon forgotten. */
#define WAITING_ENTRY_LIMIT 1024
#define SETTLED_TIME (10 * SECOND)

struct counts {
    const struct source_parts *parts;
    /* BPF's own: QUICK_ENTRY_COUNT for each CPU, in each of two epochs. */
    struct count_entry *quick;
    /* How many entries have been taken out of the hash. */
    uint64_t unhashed_count;
    /* The end of the last slice that has all of its counts. */
    uint64_t taken_until;
    /* When those that cannot wait are next taken. */
    uint64_t due;
};

/* A sample for each run of a program in each process: by both, as a number from 1, and in a list.
 */
struct gathering {
    struct map by_process;
    VECTOR(struct sample) samples;
};

static uint32_t quick_entry_count(void)
{
    return (uint32_t)libbpf_num_possible_cpus() * 2 * QUICK_ENTRY_COUNT;
}

static int configure(void *state, const struct source_parts *parts)
{
    struct sampler_bpf *bpf = parts->bpf;
    struct sampler_settings *settings = &bpf->rodata->settings;

    settings->takes_counts = parts->request->measures & MEASURE_COUNTS;
    for (uint64_t step = 0; step < SHORT_STEP_COUNT; step++)
        settings->short_buckets[step] = (uint8_t)histogram_bucket(step << SHORT_STEP_BITS);
    bpf_map__set_max_entries(bpf->maps.quick_counts,
                             settings->takes_counts ? quick_entry_count() : 1);
    if (!settings->takes_counts) {
        bpf_map__set_max_entries(bpf->maps.process_counts, 1);
        return 0;
    }

    bpf_program__set_autoload(bpf->progs.follow_switch, true);
    bpf_program__set_autoload(bpf->progs.follow_exit, true);
    bpf_program__set_autoload(bpf->progs.count_running, true);
    ((struct counts *)state)->parts = parts;
    return 1;
}

static int attach(void *state)
{
    struct counts *counts = state;
    void *quick = mmap(NULL, quick_entry_count() * sizeof(*counts->quick), PROT_READ | PROT_WRITE,
                       MAP_SHARED, bpf_map__fd(counts->parts->bpf->maps.quick_counts), 0);

    if (quick == MAP_FAILED)
        return log_error(-errno, "cannot mmap the BPF map of event counts: %m");
    counts->quick = quick;
    return 0;
}

/* Sets `is_idle[cpu]` for each of CPU_LIMIT whose last switch went to its idle task. */
static void find_idle_cpus(const struct sampler_bpf *bpf, bool *is_idle)
{
    const struct bpf_map *map = bpf->maps.wait_slots;
    size_t count = (size_t)libbpf_num_possible_cpus();
    size_t words = bpf_map__value_size(map) / sizeof(int);
    AUTO_FREE int *slots = NEW_ARRAY(int, (count * words));

    if (bpf_map_lookup_elem(bpf_map__fd(map), &(uint32_t){0}, slots))
        return;
    for (size_t cpu = 0; cpu < MINIMUM(count, (size_t)CPU_LIMIT); cpu++)
        is_idle[cpu] = slots[cpu * words] == 0;
}

/*
 * Has BPF count the tasks that are running, up to now. That interrupts each CPU, which on a large
 * and quiet host would be most of our cost.
 */
static void flush(const struct source_parts *parts, bool spares_idle)
{
    bool is_spared[CPU_LIMIT] = {0};

    if (spares_idle)
        find_idle_cpus(parts->bpf, is_spared);
    vector_for_each(&parts->cpus->all, cpu) {
        LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu->number);

        if (cpu_is_sampled(cpu) && !is_spared[cpu->number])
            bpf_prog_test_run_opts(bpf_program__fd(parts->bpf->progs.count_running), &options);
    }
}

/* The first flush only sets where the counts start. */
static void start(void *state)
{
    struct counts *counts = state;

    counts->taken_until = counts->parts->slices->origin;
    counts->due = counts->taken_until + SECOND;
    flush(counts->parts, false);
}

static void add_sample(void *state, struct sample *sample)
{
    struct slice *slice = sample->slice;
    const struct task_identity *task = &sample->stacks->record.task;
    struct process_counts counts = {task->pid,
                                    .counts = *(struct task_counts *)sample->payload.items};

    (void)state;
    memcpy(counts.comm, task->comm, sizeof(counts.comm));
    snprintf(counts.service, sizeof(counts.service), "%s", recorder_service_of(sample->stacks));

    uint32_t index =
        table_intern(&slice->counts_places, &(struct counts_place){(uint32_t)counts.pid});
    struct counts_place *place = &slice->counts_places.items[index];
    struct process_counts *last = place->number ? &slice->counts.items[place->number - 1] : NULL;

    if (last && memcmp(last, &counts, offsetof(struct process_counts, counts)) == 0) {
        task_counts_add(&last->counts, &counts.counts);
    } else {
        vector_push(&slice->counts, counts);
        place->number = (uint32_t)slice->counts.count;
    }
}

static void gather(struct gathering *gathering, const struct count_entry *entry)
{
    uint64_t process = (uint64_t)entry->key.exec_count << 32 | entry->key.pid;
    size_t number = (uintptr_t)map_get(&gathering->by_process, process);

    if (number) {
        task_counts_add((void *)gathering->samples.items[number - 1].payload.items, &entry->counts);
        return;
    }

    struct sample sample = {
        stacks_create_given(&entry->task, (uint32_t)entry->flags, entry->time, NULL),
        .add = add_sample};
    buffer_append_value(&sample.payload, entry->counts);
    vector_push(&gathering->samples, sample);
    map_set(&gathering->by_process, process, (void *)gathering->samples.count);
}

static void gather_quick(struct gathering *gathering, struct count_entry *entries)
{
    for (struct count_entry *entry = entries; entry < entries + QUICK_ENTRY_COUNT; entry++) {
        if (entry->key.pid) {
            gather(gathering, entry);
            *entry = (struct count_entry){0};
        }
    }
}

static uint64_t count_hashed(const struct counts *counts)
{
    return __atomic_load_n(&counts->parts->bpf->bss->counters.counts_hashed, __ATOMIC_RELAXED) -
           counts->unhashed_count;
}

static void gather_hashed(struct gathering *gathering, struct counts *counts, uint8_t epoch)
{
    int map = bpf_map__fd(counts->parts->bpf->maps.process_counts);
    AUTO_VECTOR VECTOR(struct count_key) keys = {0};
    struct count_key key;
    struct count_entry entry;

    /* Listing it reads every bucket, however empty it is. */
    if (count_hashed(counts) == 0)
        return;

    for (int error = bpf_map_get_next_key(map, NULL, &key); !error;
         error = bpf_map_get_next_key(map, &key, &key)) {
        if (key.epoch == epoch)
            vector_push(&keys, key);
    }
    vector_for_each(&keys, listed) {
        if (bpf_map_lookup_and_delete_elem(map, listed, &entry) == 0) {
            gather(gathering, &entry);
            counts->unhashed_count++;
        }
    }
}

/* So that a process's last program comes last. */
static int compare_samples(const void *left, const void *right)
{
    return COMPARE(((const struct sample *)left)->stacks->record.time,
                   ((const struct sample *)right)->stacks->record.time);
}

static void take_for(struct counts *counts, struct slice *slice)
{
    const struct source_parts *parts = counts->parts;
    struct gathering gathering = {0};

    /* The flush also shows that no CPU is still within a switch that began in the old epoch. */
    uint8_t epoch = (uint8_t)parts->controls->count_epoch++;
    flush(parts, slice->end != parts->slices->stop_time);

    vector_for_each(&parts->cpus->all, cpu)
        gather_quick(&gathering, counts->quick + (cpu->number * 2 + epoch % 2) * QUICK_ENTRY_COUNT);
    gather_hashed(&gathering, counts, epoch);

    vector_sort(&gathering.samples, compare_samples);
    vector_for_each(&gathering.samples, sample) {
        sample->slice = slice;
        pipeline_submit(parts->pipeline, *sample);
    }
    vector_deinit(&gathering.samples);
    map_deinit(&gathering.by_process);
}

static void take(void *state, const struct turn *turn)
{
    struct counts *counts = state;
    bool may_wait = turn->now > turn->processes_changed_at + SETTLED_TIME &&
                    count_hashed(counts) < WAITING_ENTRY_LIMIT;

    vector_for_each(&counts->parts->slices->open, entry) {
        struct slice *slice = *entry;
        uint64_t now = clock_now();
        bool has_ended = now >= slice->end;
        if (slice->end <= counts->taken_until || (!has_ended && (may_wait || now < counts->due)))
            continue;

        take_for(counts, slice);
        counts->due = slice->end + (has_ended ? SECOND : 0);
        if (has_ended)
            counts->taken_until = slice->end;
    }
}

static uint64_t settle(void *state, const struct turn *turn)
{
    (void)turn;
    return ((struct counts *)state)->taken_until;
}

static void stop(void *state)
{
    struct counts *counts = state;

    if (counts->quick)
        munmap(counts->quick, quick_entry_count() * sizeof(*counts->quick));
}

const struct source counts_source = {
    .state_size = sizeof(struct counts),
    .configure = configure,
    .attach = attach,
    .start = start,
    .take = take,
    .settle = settle,
    .stop = stop,
};
