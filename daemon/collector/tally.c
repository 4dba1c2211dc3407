#include "daemon/collector/tally.h"

#include <bpf/bpf.h>

#include "lib/base/clock.h"

struct key_list {
    VECTOR_FIELDS(struct count_key);
};

void tally_flush(struct sampler *sampler, const struct cpus *cpus)
{
    for (uint32_t cpu = 0; cpu < cpus->all.count; cpu++) {
        LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

        if (cpus_is_sampled(cpus, cpu))
            bpf_prog_test_run_opts(sampler_descriptors(sampler).counting_program, &options);
    }
}

static void list_keys(int map, uint8_t epoch, struct key_list *keys)
{
    struct count_key key;
    int error = bpf_map_get_next_key(map, NULL, &key);

    for (; !error; error = bpf_map_get_next_key(map, &key, &key)) {
        if (key.epoch != epoch)
            vector_push(keys, key);
    }
}

/* So that a process's last program comes last. */
static int compare_keys(const void *left, const void *right)
{
    return COMPARE(((const struct count_key *)left)->exec_count,
                   ((const struct count_key *)right)->exec_count);
}

static struct sample *create_sample(const struct count_entry *entry, struct slice *slice)
{
    struct sample *sample = NEW(struct sample);

    sample->record.time = entry->time;
    sample->record.task = entry->task;
    sample->record.flags = (uint32_t)entry->flags;
    sample->record.status = UNWIND_WHOLE;
    sample->slice = slice;
    sample->counts = NEW(struct task_counts);
    return sample;
}

static void take_counts(struct sampler *sampler, const struct cpus *cpus, struct pipeline *pipeline,
                        struct slice *slice)
{
    int map = sampler_descriptors(sampler).process_counts;
    AUTO_VECTOR struct key_list keys = {0};
    struct map by_process = {0};
    struct count_entry entry;

    /* The flush also shows that no CPU is still within a switch that began in the old epoch. */
    uint8_t epoch = (uint8_t)++sampler_controls(sampler)->count_epoch;
    tally_flush(sampler, cpus);

    list_keys(map, epoch, &keys);
    vector_sort(&keys, compare_keys);
    vector_for_each(&keys, key) {
        uint64_t process = (uint64_t)key->exec_count << 32 | key->pid;
        struct sample *sample = map_get(&by_process, process);
        if (bpf_map_lookup_and_delete_elem(map, key, &entry))
            continue;

        if (!sample) {
            sample = create_sample(&entry, slice);
            map_set(&by_process, process, sample);
            pipeline_submit(pipeline, sample);
        }
        task_counts_add(sample->counts, &entry.counts);
    }
    map_deinit(&by_process);
}

void tally_advance(struct sampler *sampler, const struct cpus *cpus, struct pipeline *pipeline)
{
    vector_for_each(&pipeline->slices->open, slice) {
        if ((*slice)->needs_counts && clock_now() >= (*slice)->end) {
            take_counts(sampler, cpus, pipeline, *slice);
            (*slice)->needs_counts = false;
        }
    }
}
