#include "daemon/collector/process/processes.h"
#include "tests/unit/support/fake_map.h"
#include "tests/unit/support/test.h"

/* Above any that the kernel gives, so that none of them is alive. */
#define PARENT 5000000
#define CHILD 5000001
#define ADDRESS 0x400000

static struct processes processes;

static void begin(void)
{
    processes_init(&processes, fake_map_create(4, sizeof(struct walk_table), 8),
                   fake_map_create(4, 1, 8));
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
    const struct mapping *mapping = address_space_find(process->space, ADDRESS, time);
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
    parent->runtime = NEW(struct process_runtime);
    parent->runtime->mark = 7;
    processes_fork(&processes, CHILD, PARENT, 20);

    const struct process *child = map_get(&processes.by_pid, CHILD);
    assert_ptr_not_equal(child->runtime, parent->runtime);
    assert_int_equal(child->runtime->mark, 7);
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

RUN_TESTS(CASE(a_sample_belongs_to_the_program_that_ran_at_its_time),
          CASE(a_child_has_what_its_parent_had_at_the_fork),
          CASE(a_child_has_its_own_copy_of_the_runtime),
          CASE(a_pid_that_is_reused_unseen_gets_none_of_the_old_mappings),
          CASE(nothing_from_before_lost_records_is_trusted_after_them),
          CASE(an_ended_process_stays_for_its_last_samples_and_then_leaves_the_targets),
          CASE(a_full_table_drops_idle_processes_and_counts_them))
