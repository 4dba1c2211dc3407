/* Whatever one tenant's OpenMP processes do, the memory is bounded and a neighbour's are served. */
#include "daemon/collector/sources/openmp/teams.h"
#include "tests/unit/support/test.h"

#define NEIGHBOUR 1000
#define HOG 2000
#define RUNTIME 0x500000
#define FRAME_COUNT 100
/* What docs/profiles/openmp.md promises. */
#define MEMORY_LIMIT (24U << 20)

size_t __sanitizer_get_current_allocated_bytes(void);

struct bench {
    struct teams teams;
    uint32_t process_count;
    struct process process;
    uint64_t next_address;
};

#define AUTO_BENCH CLEANUP(close_bench) struct bench

/* The keys in BPF's two maps, by descriptor. */
static struct map keys[2];

static int change(const struct kernel_map *map, const void *key, const void *value)
{
    if (value)
        map_set(&keys[map->descriptor], *(const uint32_t *)key, keys);
    else
        map_remove(&keys[map->descriptor], *(const uint32_t *)key);
    return 0;
}

static void open_bench(struct bench *bench)
{
    struct mapped_file *file = mapped_file_create("/usr/lib/libgomp.so.1.0.0", 1, 1);

    *bench = (struct bench){{{change, 0}, {change, 1}, &bench->process_count},
                            .process = {.until = FOREVER, .space = address_space_create()},
                            .next_address = 0x10000000};
    address_space_map(&bench->process.space,
                      &(struct mapping){RUNTIME, RUNTIME + 0x1000, .until = FOREVER, .file = file});
    mapped_file_release(file);
}

static void close_bench(struct bench *bench)
{
    teams_deinit(&bench->teams);
    address_space_release(bench->process.space);
    map_deinit(&keys[0]);
    map_deinit(&keys[1]);
}

/* Shows it a worker, and then a leader whose calls are all new. Returns whether it knows that one.
 */
static bool sample(struct bench *bench, uint32_t user, uint32_t pid, uint32_t tid)
{
    struct unwind_frame frames[FRAME_COUNT] = {{RUNTIME}};
    struct stacks stacks = {
        .record = {.time = SECOND, .task = {.pid = pid, .tid = tid, .user = user}},
        .process = &bench->process,
        .user_frames = {frames, THREAD_START_FRAMES + 1},
    };

    stacks.record.status = UNWIND_WHOLE;
    struct team_process *process = teams_meet(&bench->teams, &stacks);
    if (!process)
        return false;

    for (size_t i = 1; i < FRAME_COUNT; i++)
        frames[i] = (struct unwind_frame){bench->next_address++, 0x7f0000000000 + i * 64};
    stacks.user_frames.count = FRAME_COUNT;
    teams_learn(&bench->teams, process, &stacks, regions_find(&process->code, &stacks));
    return call_graph_site(&process->graph, frames[1].address)->is_entry && map_get(&keys[1], tid);
}

static void flood(uint32_t process_count, uint32_t thread_count, uint32_t round_count)
{
    AUTO_BENCH bench;

    open_bench(&bench);
    size_t base = __sanitizer_get_current_allocated_bytes();
    for (uint32_t i = 0; i < process_count * thread_count * round_count; i++)
        sample(&bench, HOG, 10 + i % process_count, 100000 + i % (process_count * thread_count));

    assert_in_range(__sanitizer_get_current_allocated_bytes() - base, 0, MEMORY_LIMIT);
    assert_true(sample(&bench, NEIGHBOUR, 1, 2));
    assert_in_range(keys[0].count, 2, OPENMP_PROCESS_LIMIT);
    assert_in_range(keys[1].count, 2, OPENMP_LEADER_LIMIT);

    teams_sweep(&bench.teams, &(struct processes){0}, 10 * SECOND);
    assert_int_equal(keys[0].count + keys[1].count + bench.process_count, 0);
    assert_int_equal(bench.teams.sizes.total, 0);
}

TEST(many_processes_leave_room_for_a_neighbour)
{
    flood(3000, 1, 1);
}

TEST(many_leaders_leave_room_for_a_neighbour)
{
    flood(1, 6000, 1);
}

TEST(many_stacks_leave_room_for_a_neighbour)
{
    flood(20, 1, 150);
}

RUN_TESTS(CASE(many_processes_leave_room_for_a_neighbour),
          CASE(many_leaders_leave_room_for_a_neighbour),
          CASE(many_stacks_leave_room_for_a_neighbour))
