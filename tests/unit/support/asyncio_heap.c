#include "tests/unit/support/asyncio_heap.h"

#include "lib/base/macros.h"
#include "lib/runtime/python/asyncio.h"
#include "lib/runtime/python/versions.h"

/* The code type has the first address after _PyRuntime. */
#define CODE_TYPE (FAKE_HEAP_BASE + ASYNCIO_RUNTIME_SPAN)
#define HEADER 16
#define OWN_PID 7
#define TASK_SIZE_WITH_LIST 168
#define TASK_FLAG 108
#define TASK_NODE 152
#define THREAD_TASKS 32

static const struct python_layout *layout_of(const struct fake_heap *heap)
{
    return &python_facts_of(&heap->facts)->layout;
}

static void *bytes_at(const struct fake_heap *heap, uint64_t address)
{
    return heap->memory.items + (address - FAKE_HEAP_BASE);
}

uint64_t fake_heap_allocate(struct fake_heap *heap, size_t size)
{
    uint64_t address = FAKE_HEAP_BASE + heap->memory.count;

    size = (size + 15) / 16 * 16;
    vector_reserve(&heap->memory, size);
    heap->memory.count += size;
    memset(bytes_at(heap, address), 0, size);
    return address;
}

void fake_heap_store(struct fake_heap *heap, uint64_t address, uint64_t word)
{
    memcpy(bytes_at(heap, address), &word, sizeof(word));
}

uint64_t fake_heap_load(const struct fake_heap *heap, uint64_t address)
{
    uint64_t word;

    memcpy(&word, bytes_at(heap, address), sizeof(word));
    return word;
}

static uint64_t add_bytes(struct fake_heap *heap, const void *bytes, size_t size)
{
    uint64_t address = fake_heap_allocate(heap, size);

    memcpy(bytes_at(heap, address), bytes, size);
    return address;
}

#define WORDS(heap, ...) \
    add_bytes(heap, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static uint64_t add_object(struct fake_heap *heap, uint64_t type, size_t size)
{
    uint64_t object = fake_heap_allocate(heap, size);

    fake_heap_store(heap, object + layout_of(heap)->object_type, type);
    return object;
}

static uint64_t add_type(struct fake_heap *heap, const char *name, size_t size)
{
    uint64_t type = fake_heap_allocate(heap, HEADER + TYPE_BASE + 8);

    fake_heap_store(heap, type + HEADER + TYPE_NAME, add_bytes(heap, name, strlen(name) + 1));
    fake_heap_store(heap, type + HEADER + TYPE_SIZE, size);
    fake_heap_store(heap, type + HEADER + TYPE_ITEM_SIZE, 8);
    fake_heap_store(heap, type + HEADER + TYPE_FLAGS, TYPE_HAS_MANAGED_DICT);
    return type;
}

static uint64_t add_string(struct fake_heap *heap, const char *text)
{
    const struct python_layout *layout = layout_of(heap);
    const uint64_t compact_ascii = 1 | 8 | 16;
    uint64_t string = fake_heap_allocate(heap, layout->string_ascii_data + strlen(text));

    fake_heap_store(heap, string + layout->object_length, strlen(text));
    fake_heap_store(heap, string + layout->string_state, compact_ascii << layout->string_kind_bit);
    memcpy(bytes_at(heap, string + layout->string_ascii_data), text, strlen(text));
    return string;
}

static uint64_t add_dict(struct fake_heap *heap, uint64_t type, const char *key, uint64_t value,
                         uint64_t native_module)
{
    const uint64_t eight_indices_of_strings = 3 << 8 | 1 << 16;
    uint64_t names[] = {add_string(heap, key), add_string(heap, "_asyncio")};
    uint64_t keys = WORDS(heap, 0, eight_indices_of_strings, 0, native_module ? 2 : 1, 0, names[0],
                          value, names[1], native_module);

    return WORDS(heap, 1, type, 0, 0, keys, 0);
}

static uint64_t add_modules(struct fake_heap *heap, uint64_t description)
{
    uint64_t dict_type = add_type(heap, "dict", 0);
    uint64_t module_type = add_type(heap, "module", 0);
    uint64_t weak_set_type = add_type(heap, "WeakSet", 0);
    uint64_t attributes = add_dict(heap, dict_type, "data", heap->set, 0);
    uint64_t weak_set = WORDS(heap, 0, attributes, 0, 0, 1, weak_set_type) + 32;

    const char *name = layout_of(heap)->minor_version == 11 ? "_all_tasks" : "_scheduled_tasks";
    uint64_t globals = add_dict(heap, dict_type, name, weak_set, 0);
    uint64_t tasks = WORDS(heap, 1, module_type, globals);

    uint64_t state = WORDS(heap, heap->task_type, description);
    globals = add_dict(heap, dict_type, "Task", heap->task_type, 0);
    return add_dict(heap, dict_type, "asyncio.tasks", tasks,
                    WORDS(heap, 1, module_type, globals, state, state));
}

/* The set stands in for the loop, as it does for each task's future. */
static void run_loop(struct fake_heap *heap, uint64_t thread)
{
    unsigned minor_version = layout_of(heap)->minor_version;
    uint64_t member = minor_version == 11 ? WORDS(heap, 1, 0, heap->set, OWN_PID) : heap->set;

    if (minor_version < 13)
        member =
            add_dict(heap, add_type(heap, "dict", 0), "__asyncio_running_event_loop__", member, 0);
    fake_heap_store(heap, thread + heap->offsets.thread_loop, member);
}

/* From 3.13 it has 3.12's layout, and describes that in the words that the version uses. */
static void describe_runtime(struct fake_heap *heap, uint16_t minor_version)
{
    static const uint16_t words[][2] = {{19, 48}, {11, 944}, {12, 944}, {32, 72},
                                        {35, 72}, {43, 72},  {37, 64},  {45, 64},
                                        {85, 72}, {101, 72}, {86, 67},  {102, 67}};
    struct python_facts facts = {.runtime = FAKE_HEAP_BASE, .code_type = CODE_TYPE};
    bool is_free_threaded;

    python_layout_for(minor_version == 11 ? 0x030b00f0 : 0x030c00f0, (struct cursor){0},
                      &facts.layout, &is_free_threaded);
    facts.layout.minor_version = minor_version;
    memcpy(heap->facts.detail, &facts, sizeof(facts));

    fake_heap_allocate(heap, ASYNCIO_RUNTIME_SPAN + 16);
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        fake_heap_store(heap, FAKE_HEAP_BASE + words[i][0] * 8ULL, words[i][1]);
    asyncio_offsets_for(&facts.layout, cursor_over(heap->memory.items, heap->memory.count),
                        &heap->offsets);
}

void fake_heap_init(struct fake_heap *heap, uint16_t minor_version, size_t table_size)
{
    *heap = (struct fake_heap){.facts.is_walkable = true};
    describe_runtime(heap, minor_version);

    uint64_t description = WORDS(heap, TASK_SIZE_WITH_LIST, 0, 0, TASK_FLAG, 0, 128, TASK_NODE,
                                 1024, 128, 64, 48, 0, THREAD_TASKS);
    if (minor_version >= ASYNCIO_FIRST_MINOR_WITH_LISTS)
        asyncio_offsets_add_lists(&heap->offsets, cursor_over(bytes_at(heap, description), 104),
                                  TASK_SIZE_WITH_LIST);

    heap->task_type = add_type(heap, "_asyncio.Task", heap->offsets.task_size);
    heap->coroutine_type = add_type(heap, "coroutine", 0);
    heap->reference_type = add_type(heap, "weakref.ReferenceType", 0);

    uint64_t set_type = add_type(heap, "set", 0);
    uint64_t table = fake_heap_allocate(heap, table_size * 16);
    heap->set = WORDS(heap, 1, set_type, 0, 0, table_size - 1, table);

    uint64_t thread = fake_heap_allocate(heap, 144);
    run_loop(heap, thread);
    heap->list_head = thread + THREAD_TASKS;
    fake_heap_store(heap, heap->list_head, heap->list_head);
    fake_heap_store(heap, heap->list_head + 8, heap->list_head);

    uint64_t interpreter = fake_heap_allocate(heap, 1024);
    fake_heap_store(heap, FAKE_HEAP_BASE + layout_of(heap)->runtime_interpreters, interpreter);
    fake_heap_store(heap, interpreter + layout_of(heap)->interpreter_threads, thread);
    fake_heap_store(heap, interpreter + heap->offsets.interpreter_modules,
                    add_modules(heap, description));
    heap->notes = asyncio_reader.create_notes(&(struct task_program){.facts = &heap->facts});
}

void fake_heap_deinit(struct fake_heap *heap)
{
    asyncio_reader.destroy_notes(heap->notes);
    vector_deinit(&heap->memory);
}

uint64_t fake_heap_add_coroutine(struct fake_heap *heap, const char *name, uint64_t awaited)
{
    const struct python_layout *layout = layout_of(heap);
    const struct asyncio_offsets *offsets = &heap->offsets;
    uint64_t code = add_object(heap, CODE_TYPE, layout->code_bytecode + 16U);
    uint64_t coroutine = add_object(heap, heap->coroutine_type, 192);
    uint64_t frame = coroutine + offsets->generator_frame;
    uint64_t top = frame + offsets->frame_locals + offsets->awaited_depth * 8ULL;

    fake_heap_store(heap, code + layout->code_name, add_string(heap, name));
    fake_heap_store(heap, code + layout->code_file, add_string(heap, "app.py"));
    *(int8_t *)bytes_at(heap, coroutine + offsets->generator_state) = offsets->state_awaiting;
    fake_heap_store(heap, frame + layout->frame_code, code);
    fake_heap_store(heap, frame + layout->frame_position, code + layout->code_bytecode);
    fake_heap_store(heap, frame + offsets->frame_stack_top,
                    layout->minor_version >= 14 ? top : offsets->awaited_depth);
    fake_heap_store(heap, frame + offsets->frame_locals, awaited ? awaited : heap->set);
    return coroutine;
}

static void fill_task(struct fake_heap *heap, uint64_t task, uint64_t coroutine)
{
    fake_heap_store(heap, task + layout_of(heap)->object_type, heap->task_type);
    fake_heap_store(heap, task + HEADER + TASK_LOOP, heap->set);
    fake_heap_store(heap, task + heap->offsets.task_coroutine - 8, heap->set);
    fake_heap_store(heap, task + heap->offsets.task_coroutine, coroutine);
}

void fake_heap_insert_task(struct fake_heap *heap, uint64_t task, uint64_t coroutine,
                           uint64_t previous)
{
    uint64_t next = fake_heap_load(heap, previous);

    fill_task(heap, task, coroutine);
    *(uint8_t *)bytes_at(heap, task + TASK_FLAG) = 1;
    fake_heap_store(heap, task + TASK_NODE, next);
    fake_heap_store(heap, task + TASK_NODE + 8, previous);
    fake_heap_store(heap, previous, task + TASK_NODE);
    fake_heap_store(heap, next + 8, task + TASK_NODE);
}

uint64_t fake_heap_add_task(struct fake_heap *heap, uint64_t coroutine, size_t slot)
{
    uint64_t task = fake_heap_allocate(heap, heap->offsets.task_size);
    uint64_t used = heap->set + HEADER + SET_USED;

    if (layout_of(heap)->minor_version >= ASYNCIO_FIRST_MINOR_WITH_LISTS) {
        fake_heap_insert_task(heap, task, coroutine, fake_heap_load(heap, heap->list_head + 8));
        return task;
    }

    fill_task(heap, task, coroutine);
    fake_heap_store(heap, fake_heap_load(heap, heap->set + HEADER + SET_TABLE) + slot * 16,
                    WORDS(heap, 1, heap->reference_type, task));
    fake_heap_store(heap, used, fake_heap_load(heap, used) + 1);
    return task;
}

/* As in a real process, the rest of the last page reads as zeros. */
static bool fetch(void *context, void *destination, size_t size, uint64_t address)
{
    struct fake_heap *heap = context;
    uint64_t offset = address - FAKE_HEAP_BASE;
    size_t mapped = (heap->memory.count + 4095) / 4096 * 4096;

    heap->read_count++;
    if (heap->hook)
        heap->hook(heap, address);
    if (offset >= mapped || size > mapped - offset)
        return false;

    memset(destination, 0, size);
    if (offset < heap->memory.count)
        memcpy(destination, heap->memory.items + offset,
               MINIMUM(size, heap->memory.count - offset));
    return true;
}

enum task_result fake_heap_read(struct fake_heap *heap, struct task_reading *reading)
{
    static struct remote remote;

    remote_init(&remote, fetch, heap);
    return asyncio_reader.read(heap->notes,
                               &(struct task_program){.facts = &heap->facts, .own_pid = OWN_PID},
                               &remote, reading);
}

double fake_heap_count(const struct task_reading *reading, const char *name)
{
    struct cursor tasks = cursor_over(reading->tasks.items, reading->tasks.count);
    double count = 0;

    while (tasks.left > 0) {
        struct answered_task task = cursor_value(&tasks, struct answered_task);
        struct answered_frame frame = {0};

        for (uint32_t i = 0; i < task.frame_count; i++)
            frame = cursor_value(&tasks, struct answered_frame);
        if (strcmp(string_table_get(&reading->strings, frame.name), name) == 0)
            count += (double)task.weight / TASK_WEIGHT_UNIT;
    }
    return count;
}
