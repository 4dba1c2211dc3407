/* The memory of a process that has asyncio. The input is a byte for the version, and that memory.
 */
#include "lib/runtime/python/asyncio.h"
#include "lib/runtime/python/versions.h"
#include "tests/fuzz/support/harness.h"
#include "tests/unit/support/asyncio_heap.h"

#define VERSION_COUNT (PYTHON_NEWEST_MINOR - ASYNCIO_OLDEST_MINOR + 1)
#define BUDGET 8

/* The second reading uses what the first has noted. Returns its count of the seeds' tasks. */
static double read_twice(struct cursor input)
{
    CLEANUP(fake_heap_deinit) struct fake_heap heap;
    double count = 0;

    fake_heap_init(&heap, ASYNCIO_OLDEST_MINOR + cursor_u8(&input) % VERSION_COUNT, 8);
    heap.memory.count = 0;
    size_t size = input.left;
    buffer_append(&heap.memory, cursor_take(&input, size), size);

    for (uint64_t seed = 0; seed < 2; seed++) {
        CLEANUP(task_reading_deinit) struct task_reading reading;

        task_reading_init(&reading, BUDGET, seed);
        REQUIRE(fake_heap_read(&heap, &reading) < TASKS_NO_RUNTIME);
        REQUIRE(reading.totals.task_count + reading.totals.torn_count <= TASK_ANSWER_LIMIT);
        REQUIRE(asyncio_reader.measure_notes(heap.notes) < 16U << 20);
        count = fake_heap_count(&reading, "outer");
    }
    return count;
}

void fuzz_one(struct cursor input)
{
    read_twice(input);
}

void fuzz_make_seeds(void)
{
    for (int version = 0; version < VERSION_COUNT; version++) {
        CLEANUP(fake_heap_deinit) struct fake_heap heap;
        AUTO_BUFFER struct buffer seed = {0};

        fake_heap_init(&heap, ASYNCIO_OLDEST_MINOR + version, 8);

        uint64_t inner = fake_heap_add_coroutine(&heap, "inner", 0);
        fake_heap_add_task(&heap, inner, 1);
        fake_heap_add_task(&heap, fake_heap_add_coroutine(&heap, "outer", inner), 6);

        vector_push(&seed, (char)version);
        buffer_append(&seed, heap.memory.items, heap.memory.count);
        REQUIRE(read_twice(fuzz_bytes_of(&seed)) == 1);
        fuzz_seed(seed.items, seed.count);
    }
}
