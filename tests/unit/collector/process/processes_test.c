#include "daemon/collector/process/processes.h"
#include "tests/unit/support/fake_map.h"
#include "tests/unit/support/test.h"

/* Above any that the kernel gives, so that none of them is alive. */
#define PARENT 5000000
#define CHILD 5000001
#define ADDRESS 0x400000

#define NEIGHBOUR 6000000

/* The sanitizer's own count, which GCC has no header for. */
size_t __sanitizer_get_current_allocated_bytes(void);

static struct processes processes;
static size_t allocated_at_first;

static void begin(void)
{
    processes_init(&processes, fake_map_create(4, sizeof(struct walk_table), 8),
                   fake_map_create(4, 1, 8));
    allocated_at_first = __sanitizer_get_current_allocated_bytes();
}

/* The sanitizer then checks that every process and mapping has been freed. */
static void end(void)
{
    processes_sweep(&processes, FOREVER / 2);
    assert_int_equal(processes.by_pid.count, 0);
    map_deinit(&processes.by_pid);
    fake_maps_reset();
}

static void map_file(uint32_t pid, const char *path, uint64_t time)
{
    struct mapping mapping = {ADDRESS, ADDRESS + 4096, ADDRESS, time,
                              .file = mapped_file_create(path, 1, time)};

    assert_int_equal(processes_map(&processes, pid, &mapping), 0);
    mapped_file_release(mapping.file);
}

/* The file that a sample's address leads to, or "" if it leads to none. */
static const char *file_sampled(uint32_t pid, uint64_t time, uint64_t start_time)
{
    struct sample_record record = {
        .time = time, .task = {{start_time}, .pid = pid}, .flags = SAMPLE_HAS_USER_STACK};
    struct process *process = processes_find(&processes, &record);
    const struct mapping *mapping = process_mapping_at(process, ADDRESS, time);
    const char *path = mapping ? mapping->file->path : "";

    process_release(process);
    return path;
}

TEST(a_sample_belongs_to_the_program_that_ran_at_its_time)
{
    begin();
    processes_exec(&processes, PARENT, "sh", 10);
    map_file(PARENT, "/bin/sh", 11);
    processes_exec(&processes, PARENT, "cc", 20);
    map_file(PARENT, "/bin/cc", 21);

    assert_string_equal(file_sampled(PARENT, 25, 1), "/bin/cc");
    assert_string_equal(file_sampled(PARENT, 15, 1), "/bin/sh");
    end();
}

TEST(a_child_has_what_its_parent_had_at_the_fork)
{
    begin();
    processes_exec(&processes, PARENT, "sh", 10);
    map_file(PARENT, "/lib/old.so", 11);
    processes_fork(&processes, CHILD, PARENT, 20);
    map_file(PARENT, "/lib/new.so", 30);

    assert_string_equal(file_sampled(CHILD, 40, 2), "/lib/old.so");
    assert_string_equal(file_sampled(PARENT, 40, 1), "/lib/new.so");
    end();
}

TEST(a_child_has_its_own_copy_of_the_runtime)
{
    begin();
    processes_exec(&processes, PARENT, "app", 10);
    struct process *parent = map_get(&processes.by_pid, PARENT);
    vector_push(&parent->runtimes, (struct process_runtime){.mark = 7});
    processes_fork(&processes, CHILD, PARENT, 20);

    const struct process *child = map_get(&processes.by_pid, CHILD);
    assert_ptr_not_equal(child->runtimes.items, parent->runtimes.items);
    assert_int_equal(child->runtimes.items[0].mark, 7);
    end();
}

TEST(a_pid_that_is_reused_unseen_gets_none_of_the_old_mappings)
{
    begin();
    processes_exec(&processes, PARENT, "sh", 10);
    map_file(PARENT, "/bin/sh", 11);
    assert_string_equal(file_sampled(PARENT, 15, 1), "/bin/sh");

    assert_string_equal(file_sampled(PARENT, 30, 2), "");
    assert_false(processes_is_unchanged(&processes, PARENT, 15));
    end();
}

TEST(nothing_from_before_lost_records_is_trusted_after_them)
{
    begin();
    processes_exec(&processes, PARENT, "sh", 10);
    map_file(PARENT, "/bin/sh", 11);
    processes_forget(&processes, 20, 30);

    assert_string_equal(file_sampled(PARENT, 15, 1), "/bin/sh");
    assert_string_equal(file_sampled(PARENT, 25, 1), "");
    assert_string_equal(file_sampled(PARENT, 35, 1), "");
    assert_false(((struct process *)map_get(&processes.by_pid, PARENT))->is_complete);
    end();
}

TEST(an_ended_process_stays_for_its_last_samples_and_then_leaves_the_targets)
{
    begin();
    processes_exec(&processes, PARENT, "sh", SECOND);
    processes_exec(&processes, CHILD, "sh", SECOND);
    kernel_map_set(&processes.targets, &(uint32_t){CHILD}, "");
    processes_exit(&processes, CHILD, 2 * SECOND);

    processes_sweep(&processes, 3 * SECOND);
    assert_int_equal(processes.by_pid.count, 2);
    assert_non_null(fake_map_get(processes.targets, CHILD));

    processes_sweep(&processes, 10 * SECOND);
    assert_non_null(map_get(&processes.by_pid, PARENT));
    assert_null(map_get(&processes.by_pid, CHILD));
    assert_null(fake_map_get(processes.targets, CHILD));
    end();
}

TEST(a_full_table_drops_idle_processes_and_counts_them)
{
    begin();
    for (uint32_t i = 0; i < PROCESS_LIMIT + 100; i++)
        processes_fork(&processes, PARENT + i, 0, i < 1000 ? SECOND : 10 * SECOND);

    assert_int_equal(processes_sweep(&processes, 10 * SECOND), 100);
    assert_int_equal(processes.by_pid.count, PROCESS_LIMIT);
    assert_non_null(map_get(&processes.by_pid, PARENT + 1000));
    end();
}

static struct process *process_of(uint32_t pid)
{
    return map_get(&processes.by_pid, pid);
}

static void assert_within_limit(void)
{
    assert_in_range(__sanitizer_get_current_allocated_bytes() - allocated_at_first, 0,
                    PROCESSES_SIZE_LIMIT);
}

/* Starts a program with this many files, the first of them at ADDRESS. */
static void start(uint32_t pid, const char *name, size_t count, int path_length, uint64_t time)
{
    AUTO_FREE char *path = memory_format("/%-*s", path_length - 1, name);

    processes_exec(&processes, pid, name, time);
    for (uint64_t address = ADDRESS; count-- > 0; address += 4096) {
        struct mapping mapping = {address, address + 4096, address, time,
                                  .file = mapped_file_create(path, 1, 1)};

        assert_int_equal(processes_map(&processes, pid, &mapping), 0);
        mapped_file_release(mapping.file);
    }
    assert_within_limit();
}

static void fork_copies(uint32_t count, bool are_sampled, uint64_t time)
{
    for (uint32_t pid = CHILD; pid < CHILD + count; pid++) {
        processes_fork(&processes, pid, PARENT, time);
        if (are_sampled)
            file_sampled(pid, time, 1);
        map_file(pid, "/own", time + 1);
        assert_within_limit();
    }
}

TEST(children_that_copy_many_mappings_cost_neither_their_sampled_parent_nor_a_neighbour)
{
    begin();
    start(NEIGHBOUR, "cc", 10, 3, 10);
    start(PARENT, "hog", 8000, 4, 10);
    file_sampled(PARENT, 15, 1);
    fork_copies(300, false, 20);

    assert_string_equal(file_sampled(PARENT, 30, 1), "/hog");
    assert_string_equal(file_sampled(NEIGHBOUR, 30, 1), "/cc");
    end();
}

TEST(a_sampled_tenant_is_shed_before_a_neighbour_that_has_never_been_sampled)
{
    size_t shed_count = 0;

    begin();
    start(NEIGHBOUR, "cc", 300, 3, 10);
    start(PARENT, "hog", 8000, 4, 10);
    fork_copies(300, true, 20);

    for (uint32_t pid = CHILD; pid < CHILD + 300; pid++) {
        bool is_shed = process_is_over_share(process_of(pid), 30);

        assert_string_equal(file_sampled(pid, 30, 1), is_shed ? "" : "/own");
        assert_int_equal(process_of(pid)->is_complete, !is_shed);
        shed_count += is_shed;
    }
    assert_in_range(shed_count, 150, 250);
    assert_string_equal(file_sampled(NEIGHBOUR, 30, 1), "/cc");
    end();
}

TEST(many_small_processes_do_not_cost_a_larger_neighbour)
{
    begin();
    start(NEIGHBOUR, "jvm", 2000, 4, 10);
    start(PARENT, "hog", 1, 4, 10);
    fork_copies(100000, false, 20);

    assert_string_equal(file_sampled(NEIGHBOUR, 30, 1), "/jvm");
    end();
}

TEST(long_paths_and_endless_execs_stay_within_the_limit)
{
    begin();
    start(NEIGHBOUR, "cc", 10, 3, 10);
    for (uint32_t i = 0; i < 3; i++)
        start(CHILD + i, "hog", 8000, 4000, 10);
    for (uint64_t i = 0; i < 20000; i++)
        start(PARENT, "hog", 1, 4000, 20 + i);

    assert_string_equal(file_sampled(NEIGHBOUR, SECOND, 1), "/cc");
    end();
}

TEST(a_process_that_only_a_job_still_holds_is_shed_too)
{
    struct process *held[200];

    begin();
    start(PARENT, "hog", 8000, 4, 10);
    for (uint64_t i = 0; i < ARRAY_SIZE(held); i++) {
        uint64_t time = 20 + 10 * i * SECOND;

        processes_fork(&processes, CHILD, PARENT, time);
        map_file(CHILD, "/own", time);
        held[i] = process_retain(process_of(CHILD));
        processes_exit(&processes, CHILD, time);
        processes_sweep(&processes, time + 5 * SECOND);
        assert_within_limit();
    }

    for (size_t i = 0; i < ARRAY_SIZE(held); i++)
        process_release(held[i]);
    end();
}

TEST(what_is_read_again_does_not_hold_before_a_change_that_was_shed)
{
    begin();
    start(PARENT, "hog", 8000, 4000, 10);
    map_file(PARENT, "/new", 20);
    start(CHILD, "hog", 6000, 4000, 30);

    struct process *process = process_of(PARENT);
    struct mapping read = {ADDRESS, ADDRESS + 4096, .file = mapped_file_create("/new", 1, 20)};
    assert_true(process->is_shed);
    address_space_fill(&process->space, &read);
    mapped_file_release(read.file);
    process->is_shed = false;

    assert_string_equal(file_sampled(PARENT, 15, 1), "");
    assert_string_equal(file_sampled(PARENT, 25, 1), "/new");
    end();
}

TEST(a_large_ordinary_host_keeps_everything_through_a_build)
{
    begin();
    for (uint32_t pid = NEIGHBOUR; pid < NEIGHBOUR + 2000; pid++) {
        start(pid, "service", 100, 45, 10);
        file_sampled(pid, 15, 1);
    }
    for (uint64_t i = 0; i < 20000; i++) {
        uint64_t time = SECOND + i * 2 * MILLISECOND;

        start(CHILD + (uint32_t)i, "cc", 10, 45, time);
        processes_exit(&processes, CHILD + (uint32_t)i, time);
        if (i % 500 == 0)
            processes_sweep(&processes, time);
    }

    for (uint32_t pid = NEIGHBOUR; pid < NEIGHBOUR + 2000; pid++)
        assert_true(process_of(pid)->is_complete);
    end();
}

RUN_TESTS(CASE(a_sample_belongs_to_the_program_that_ran_at_its_time),
          CASE(a_child_has_what_its_parent_had_at_the_fork),
          CASE(a_child_has_its_own_copy_of_the_runtime),
          CASE(a_pid_that_is_reused_unseen_gets_none_of_the_old_mappings),
          CASE(nothing_from_before_lost_records_is_trusted_after_them),
          CASE(an_ended_process_stays_for_its_last_samples_and_then_leaves_the_targets),
          CASE(a_full_table_drops_idle_processes_and_counts_them),
          CASE(children_that_copy_many_mappings_cost_neither_their_sampled_parent_nor_a_neighbour),
          CASE(a_sampled_tenant_is_shed_before_a_neighbour_that_has_never_been_sampled),
          CASE(many_small_processes_do_not_cost_a_larger_neighbour),
          CASE(long_paths_and_endless_execs_stay_within_the_limit),
          CASE(a_process_that_only_a_job_still_holds_is_shed_too),
          CASE(what_is_read_again_does_not_hold_before_a_change_that_was_shed),
          CASE(a_large_ordinary_host_keeps_everything_through_a_build))
