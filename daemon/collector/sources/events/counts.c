#include "daemon/collector/sources/events/counts.h"

#include <bpf/bpf.h>

#include "lib/base/clock.h"

#define WAITING_ENTRY_LIMIT 1024

struct gathering {
    struct slice *slice;
    /* A sample for each run of a program in each process, by both and in a list. */
    struct map by_process;
    VECTOR(struct sample *) samples;
};

/* A flush interrupts its CPU, which on a large and quiet host would be most of our cost. */
static void flush(struct sampler *sampler, const struct cpus *cpus, bool spares_idle)
{
    bool is_spared[CPU_LIMIT] = {0};

    if (spares_idle)
        sampler_find_idle_cpus(sampler, is_spared);
    for (uint32_t cpu = 0; cpu < cpus->all.count; cpu++) {
        LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

        if (cpus_is_sampled(cpus, cpu) && !is_spared[cpu])
            bpf_prog_test_run_opts(sampler_descriptors(sampler).counting_program, &options);
    }
}

void tally_flush(struct sampler *sampler, const struct cpus *cpus)
{
    flush(sampler, cpus, false);
}

static void gather(struct gathering *gathering, const struct count_entry *entry)
{
    uint64_t process = (uint64_t)entry->key.exec_count << 32 | entry->key.pid;
    struct sample *sample = map_get(&gathering->by_process, process);

    if (!sample) {
        sample = NEW(struct sample);
        sample->record.time = entry->time;
        sample->record.task = entry->task;
        sample->record.flags = (uint32_t)entry->flags;
        sample->record.status = UNWIND_WHOLE;
        sample->slice = gathering->slice;
        sample->counts = NEW(struct task_counts);
        map_set(&gathering->by_process, process, sample);
        vector_push(&gathering->samples, sample);
    }
    task_counts_add(sample->counts, &entry->counts);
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

static void gather_hashed(struct gathering *gathering, struct sampler *sampler, uint8_t epoch)
{
    int map = sampler_descriptors(sampler).process_counts;
    AUTO_VECTOR VECTOR(struct count_key) keys = {0};
    struct count_key key;
    struct count_entry entry;

    /* Listing it reads every bucket, however empty it is. */
    if (sampler_count_hashed(sampler, 0) == 0)
        return;

    for (int error = bpf_map_get_next_key(map, NULL, &key); !error;
         error = bpf_map_get_next_key(map, &key, &key)) {
        if (key.epoch == epoch)
            vector_push(&keys, key);
    }
    vector_for_each(&keys, listed) {
        if (bpf_map_lookup_and_delete_elem(map, listed, &entry) == 0) {
            gather(gathering, &entry);
            sampler_count_hashed(sampler, 1);
        }
    }
}

/* So that a process's last program comes last. */
static int compare_samples(const void *left, const void *right)
{
    return COMPARE((*(struct sample *const *)left)->record.time,
                   (*(struct sample *const *)right)->record.time);
}

static void take_counts(struct sampler *sampler, const struct cpus *cpus, struct pipeline *pipeline,
                        struct slice *slice)
{
    struct gathering gathering = {slice};

    /* The flush also shows that no CPU is still within a switch that began in the old epoch. */
    uint8_t epoch = (uint8_t)sampler_controls(sampler)->count_epoch++;
    flush(sampler, cpus, slice->end != pipeline->slices->stop_time);

    for (uint32_t cpu = 0; cpu < cpus->all.count; cpu++)
        gather_quick(&gathering, sampler_quick_counts(sampler, cpu, epoch));
    gather_hashed(&gathering, sampler, epoch);

    vector_sort(&gathering.samples, compare_samples);
    vector_for_each(&gathering.samples, sample)
        pipeline_submit(pipeline, *sample);
    vector_deinit(&gathering.samples);
    map_deinit(&gathering.by_process);
}

void tally_advance(struct sampler *sampler, const struct cpus *cpus, struct pipeline *pipeline,
                   bool may_wait)
{
    may_wait &= sampler_count_hashed(sampler, 0) < WAITING_ENTRY_LIMIT;

    vector_for_each(&pipeline->slices->open, entry) {
        struct slice *slice = *entry;
        uint64_t now = clock_now();

        if (now >= slice->counts_due && (now >= slice->end || !may_wait)) {
            take_counts(sampler, cpus, pipeline, slice);
            slice->counts_due = now < slice->end ? slice->end : FOREVER;
        }
    }
}
