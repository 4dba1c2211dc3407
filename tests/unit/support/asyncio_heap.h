/* Builds the memory of a CPython process that has asyncio tasks, and runs the reader over it. */
#pragma once

#include "lib/runtime/python/asyncio/offsets.h"
#include "lib/runtime/python/facts.h"
#include "lib/runtime/tasks.h"

/* Where the memory begins, with _PyRuntime. */
#define FAKE_HEAP_BASE 0x10000

struct fake_heap {
    struct buffer memory;
    struct runtime_facts facts;
    struct asyncio_offsets offsets;
    uint64_t task_type, coroutine_type, reference_type, set, list_head;

    void *notes;
    /* Reads of the memory so far. If there is a hook, it is called before each. */
    size_t read_count;
    void (*hook)(struct fake_heap *heap, uint64_t address);
};

/* It has imported asyncio. Before 3.14, its WeakSet's table has `table_size` entries. */
void fake_heap_init(struct fake_heap *heap, uint16_t minor_version, size_t table_size);
void fake_heap_deinit(struct fake_heap *heap);

uint64_t fake_heap_allocate(struct fake_heap *heap, size_t size);
void fake_heap_store(struct fake_heap *heap, uint64_t address, uint64_t word);
uint64_t fake_heap_load(const struct fake_heap *heap, uint64_t address);

/* A suspended coroutine in a function of that name. It may await nothing, and be in many tasks. */
uint64_t fake_heap_add_coroutine(struct fake_heap *heap, const char *name, uint64_t awaited);

/* Before 3.14 the task takes that slot of the table. From then on it joins the list's tail. */
uint64_t fake_heap_add_task(struct fake_heap *heap, uint64_t coroutine, size_t slot);

/* From 3.14: puts a task at the address, and in the list after that node. */
void fake_heap_insert_task(struct fake_heap *heap, uint64_t task, uint64_t coroutine,
                           uint64_t previous);

enum task_result fake_heap_read(struct fake_heap *heap, struct task_reading *reading);

/* How many tasks the reading estimates whose outermost function has that name. */
double fake_heap_count(const struct task_reading *reading, const char *name);
