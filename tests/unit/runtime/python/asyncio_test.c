#include "lib/runtime/python/asyncio.h"
#include "tests/unit/support/asyncio_heap.h"
#include "tests/unit/support/test.h"

#define BUDGET 128
#define WITH_SET 12
#define WITH_LIST 14

static uint64_t seed = 1;

static double estimate(struct fake_heap *heap, const char *name)
{
    CLEANUP(task_reading_deinit) struct task_reading reading;

    task_reading_init(&reading, BUDGET, random_below(&seed, UINT32_MAX));
    assert_int_equal(fake_heap_read(heap, &reading), TASKS_READ);
    assert_in_range(reading.totals.task_count, 0, BUDGET);
    return fake_heap_count(&reading, name);
}

static double average(struct fake_heap *heap, const char *name, int readings)
{
    double sum = 0;

    for (int i = 0; i < readings; i++)
        sum += estimate(heap, name);
    return sum / readings;
}

/* The first tenth are `old`, and lie together. Returns the coroutine of the others. */
static uint64_t fill(struct fake_heap *heap, uint16_t minor_version, size_t count,
                     size_t table_size)
{
    fake_heap_init(heap, minor_version, minor_version == WITH_LIST ? 8 : table_size);

    uint64_t old = fake_heap_add_coroutine(heap, "old", 0);
    uint64_t young = fake_heap_add_coroutine(heap, "young", 0);
    for (size_t i = 0; i < count; i++)
        fake_heap_add_task(heap, i < count / 10 ? old : young, i * 2);
    return young;
}

TEST(a_few_tasks_are_counted_exactly)
{
    for (uint16_t minor_version = 11; minor_version <= 15; minor_version++) {
        CLEANUP(fake_heap_deinit) struct fake_heap heap;

        fill(&heap, minor_version, 60, 128);
        assert_float_equal(estimate(&heap, "old"), 6, 0);
        assert_float_equal(estimate(&heap, "young"), 54, 0);
    }
}

static size_t check_totals_and_count_reads(uint16_t minor_version, size_t count, size_t table_size)
{
    CLEANUP(fake_heap_deinit) struct fake_heap heap;

    fill(&heap, minor_version, count, table_size);
    assert_float_equal(average(&heap, "old", 10), count * 0.1, count * 0.01);

    heap.read_count = 0;
    assert_float_equal(average(&heap, "young", 10), count * 0.9, count * 0.02);
    return heap.read_count;
}

TEST(more_tasks_take_no_more_reads)
{
    for (uint16_t minor_version = WITH_SET; minor_version <= WITH_LIST; minor_version += 2) {
        size_t reads = check_totals_and_count_reads(minor_version, 12500, 1 << 15);

        assert_in_range(check_totals_and_count_reads(minor_version, 100000, 1 << 18), 1,
                        reads * 102 / 100);
    }
}

TEST(a_table_that_was_once_full_gives_unbiased_totals)
{
    CLEANUP(fake_heap_deinit) struct fake_heap heap;

    fake_heap_init(&heap, WITH_SET, 1 << 18);

    uint64_t coroutine = fake_heap_add_coroutine(&heap, "left", 0);
    for (size_t i = 0; i < 50; i++)
        fake_heap_add_task(&heap, coroutine, i * 5003);
    assert_float_equal(average(&heap, "left", 100), 50, 4);
}

/* They are far from the tail, so only the task after them leads to them. */
TEST(tasks_in_pages_outside_the_index_are_counted_without_bias)
{
    const int trials = 150;
    double sum = 0;

    for (int trial = 0; trial < trials; trial++) {
        CLEANUP(fake_heap_deinit) struct fake_heap heap;

        fill(&heap, WITH_LIST, 3000, 0);
        estimate(&heap, "old");

        uint64_t stray = fake_heap_add_coroutine(&heap, "stray", 0);
        uint64_t node = heap.list_head;
        for (int i = 0; i < 2500; i++) {
            node = fake_heap_load(&heap, node);
            if (i % 50 == 49)
                fake_heap_insert_task(&heap, fake_heap_allocate(&heap, 8192) + 4096, stray, node);
        }
        sum += estimate(&heap, "stray");
    }
    assert_float_equal(sum / trials, 50, 5);
}

TEST(the_index_shrinks_when_most_tasks_have_finished)
{
    CLEANUP(fake_heap_deinit) struct fake_heap heap;

    fill(&heap, WITH_LIST, 20000, 0);
    estimate(&heap, "old");

    uint64_t last = heap.list_head;
    for (int i = 0; i < 40; i++)
        last = fake_heap_load(&heap, last);
    for (uint64_t node = fake_heap_load(&heap, last), next; node != heap.list_head; node = next) {
        next = fake_heap_load(&heap, node);
        fake_heap_store(&heap, node, 0);
    }
    fake_heap_store(&heap, last, heap.list_head);
    fake_heap_store(&heap, heap.list_head + 8, last);

    average(&heap, "old", 3);
    assert_float_equal(estimate(&heap, "old"), 40, 0);
}

static uint64_t position;

static void resume(struct fake_heap *heap, __attribute__((unused)) uint64_t address)
{
    fake_heap_store(heap, position, fake_heap_load(heap, position) + 2);
}

TEST(a_task_that_keeps_moving_is_dropped_and_counted)
{
    CLEANUP(fake_heap_deinit) struct fake_heap heap;
    CLEANUP(task_reading_deinit) struct task_reading reading;

    fill(&heap, WITH_SET, 10, 32);

    uint64_t inner = fake_heap_add_coroutine(&heap, "inner", 0);
    fake_heap_add_task(&heap, fake_heap_add_coroutine(&heap, "moving", inner), 1);
    assert_float_equal(estimate(&heap, "moving"), 1, 0);

    position =
        inner + heap.offsets.generator_frame + python_facts_of(&heap.facts)->layout.frame_position;
    heap.hook = resume;
    task_reading_init(&reading, BUDGET, 1);
    assert_int_equal(fake_heap_read(&heap, &reading), TASKS_READ);
    assert_int_equal(reading.totals.task_count, 10);
    assert_int_equal(reading.totals.torn_weight, TASK_WEIGHT_UNIT);
}

TEST(a_task_of_another_size_shows_nothing)
{
    CLEANUP(fake_heap_deinit) struct fake_heap heap;
    const enum task_result expected[] = {TASKS_TORN, TASKS_TORN, TASKS_UNSUPPORTED};

    fill(&heap, WITH_SET, 10, 32);
    fake_heap_store(&heap, heap.task_type + heap.offsets.header_size + TYPE_SIZE, 184);
    for (size_t i = 0; i < 3; i++) {
        CLEANUP(task_reading_deinit) struct task_reading reading;

        task_reading_init(&reading, BUDGET, i);
        assert_int_equal(fake_heap_read(&heap, &reading), expected[i]);
        assert_int_equal(reading.totals.task_count, 0);
    }
}

RUN_TESTS(CASE(a_few_tasks_are_counted_exactly), CASE(more_tasks_take_no_more_reads),
          CASE(a_table_that_was_once_full_gives_unbiased_totals),
          CASE(tasks_in_pages_outside_the_index_are_counted_without_bias),
          CASE(the_index_shrinks_when_most_tasks_have_finished),
          CASE(a_task_that_keeps_moving_is_dropped_and_counted),
          CASE(a_task_of_another_size_shows_nothing))
