/* Finds where each of a process's interpreters lists its tasks, and divides the budget. */
#include "lib/runtime/python/asyncio.h"

#include "lib/base/macros.h"
#include "lib/runtime/python/asyncio/lists.h"
#include "lib/runtime/python/asyncio/weak_set.h"
#include "lib/runtime/python/facts.h"

#define INTERPRETER_LIMIT 64
#define THREAD_LIMIT 8192
/* The pointer to _AsyncioDebug is within this many words of the start of _asyncio's state. */
#define STATE_WORD_LIMIT 32
#define DESCRIPTION_SIZE 104
/* A torn read can look like an unknown build, but not in this many readings in a row. */
#define DOUBT_LIMIT 3

/* Keys in one interpreter's sys.modules. */
struct module_keys {
    struct heap_key tasks, native;
    /* The version of sys.modules when it last lacked asyncio. A search of it is slow. */
    uint64_t version_without;
};

struct notes {
    struct python_process process;
    uint64_t own_pid;
    struct asyncio_offsets offsets;
    struct module_keys modules[INTERPRETER_LIMIT];
    struct heap_key set_key, data_key, task_key;
    unsigned doubts;

    struct chain_reader chains;
    struct task_pages pages;
};

/* What one reading has found. It has only the sets and lists that are not empty. */
struct sources {
    struct task_addresses sets;
    struct task_addresses heads;
    struct running_loops loops;
    bool has_asyncio;
    /* The process has more threads than are searched. */
    bool is_incomplete;
    bool is_unknown_build;
};

static void *create_notes(const struct task_program *program)
{
    const struct python_facts *facts = python_facts_of(program->facts);

    if (!program->facts->is_walkable || facts->layout.minor_version < ASYNCIO_OLDEST_MINOR)
        return NULL;

    struct notes *notes = NEW(struct notes);
    notes->process = (struct python_process){.runtime = facts->runtime + program->bias,
                                             .code_type = facts->code_type + program->bias,
                                             .layout = facts->layout};
    for (size_t i = 0; i < INTERPRETER_LIMIT; i++)
        notes->modules[i] = (struct module_keys){{"asyncio.tasks"}, {"_asyncio"}};
    notes->set_key.text = facts->layout.minor_version == 11 ? "_all_tasks" : "_scheduled_tasks";
    notes->data_key.text = "data";
    notes->task_key.text = "Task";
    chain_reader_init(&notes->chains);
    return notes;
}

static void destroy_notes(void *context)
{
    struct notes *notes = context;

    chain_reader_deinit(&notes->chains);
    task_pages_deinit(&notes->pages);
    free(notes);
}

static size_t measure_notes(const void *context)
{
    const struct notes *notes = context;
    const struct chain_reader *chains = &notes->chains;

    return sizeof(*notes) + task_pages_measure(&notes->pages) + chains->functions.bytes +
           map_bytes(&chains->functions.known) +
           (chains->first.capacity + chains->again.capacity) * sizeof(struct chain_link);
}

/* These offsets have moved within a minor version, so they come from the module's own table. */
static bool find_list_offsets(struct notes *notes, struct heap *heap, uint64_t module,
                              uint64_t task_type)
{
    uint64_t task_size = heap_describe_type(heap, task_type)->size;
    uint64_t state = heap_member(heap, module, notes->offsets.module_state);

    for (uint64_t i = 0; state && i < STATE_WORD_LIMIT; i++) {
        uint8_t description[DESCRIPTION_SIZE];

        if (remote_read(heap->remote, description, sizeof(description),
                        remote_word(heap->remote, state + i * sizeof(uint64_t))) &&
            asyncio_offsets_add_lists(&notes->offsets,
                                      cursor_over(description, sizeof(description)), task_size))
            return true;
    }
    return false;
}

static void add_list(struct heap *heap, uint64_t head, struct sources *sources)
{
    uint64_t first = remote_word(heap->remote, head);

    if (first && first != head)
        vector_push(&sources->heads, head);
}

static void add_threads(const struct notes *notes, struct heap *heap, uint64_t interpreter,
                        struct sources *sources)
{
    const struct python_layout *layout = &notes->process.layout;
    bool has_lists = layout->minor_version >= ASYNCIO_FIRST_MINOR_WITH_LISTS;
    uint64_t thread = remote_word(heap->remote, interpreter + layout->interpreter_threads);

    /* It has the tasks of threads that have ended. */
    if (has_lists)
        add_list(heap, interpreter + notes->offsets.interpreter_tasks, sources);

    for (int i = 0; thread && i < THREAD_LIMIT; i++) {
        running_loops_add(&sources->loops, heap, thread, notes->own_pid);
        if (has_lists)
            add_list(heap, thread + notes->offsets.thread_tasks, sources);
        thread = remote_word(heap->remote, thread + layout->thread_next);
    }
    sources->is_incomplete |= thread != 0;
}

/* Returns whether asyncio has been imported. Until it has its WeakSet, that is still going on. */
static bool add_set(struct notes *notes, struct heap *heap, uint64_t modules,
                    struct module_keys *keys, struct sources *sources)
{
    uint64_t version = heap_dict_version(heap, modules);

    if (!modules || version == keys->version_without)
        return false;
    if (heap_type_of(heap, modules)->kind != OBJECT_DICT) {
        sources->is_unknown_build = true;
        return false;
    }

    uint64_t module = heap_dict_item(heap, modules, &keys->tasks);
    uint64_t weak_set = heap_attribute(heap, module, &notes->set_key);
    if (!module)
        keys->version_without = version;
    if (!weak_set)
        return false;

    uint64_t set = heap_attribute(heap, weak_set, &notes->data_key);
    if (heap_type_of(heap, set)->kind != OBJECT_SET)
        sources->is_unknown_build = true;
    else if (heap_member(heap, set, SET_USED) > 0)
        vector_push(&sources->sets, set);
    return true;
}

static void add_interpreter(struct notes *notes, struct heap *heap, uint64_t interpreter,
                            struct module_keys *keys, struct sources *sources)
{
    uint64_t modules = remote_word(heap->remote, interpreter + notes->offsets.interpreter_modules);
    if (!add_set(notes, heap, modules, keys, sources))
        return;

    uint64_t native = heap_dict_item(heap, modules, &keys->native);
    uint64_t task_type = heap_attribute(heap, native, &notes->task_key);

    sources->has_asyncio = true;
    if (!task_type)
        sources->loops.is_unknown = true;
    else if (notes->offsets.task_size || find_list_offsets(notes, heap, native, task_type))
        add_threads(notes, heap, interpreter, sources);
    else
        sources->is_unknown_build = true;
}

static enum task_result find_sources(struct notes *notes, struct heap *heap,
                                     struct sources *sources)
{
    const struct python_layout *layout = &notes->process.layout;
    uint8_t runtime[ASYNCIO_RUNTIME_SPAN];

    if (!remote_read(heap->remote, runtime, sizeof(runtime), notes->process.runtime))
        return TASKS_TORN;
    if (!notes->offsets.header_size &&
        !asyncio_offsets_for(layout, cursor_over(runtime, sizeof(runtime)), &notes->offsets))
        return TASKS_UNSUPPORTED;

    uint64_t interpreter =
        remote_word(heap->remote, notes->process.runtime + layout->runtime_interpreters);
    for (size_t i = 0; interpreter && i < INTERPRETER_LIMIT; i++) {
        add_interpreter(notes, heap, interpreter, &notes->modules[i], sources);
        interpreter = remote_word(heap->remote, interpreter + layout->interpreter_next);
    }
    if (interpreter || sources->is_incomplete)
        return TASKS_TORN;
    return sources->has_asyncio ? TASKS_READ : TASKS_NONE;
}

/* Each set has an equal share of the budget, and all the lists together have one more. */
static bool sample(struct notes *notes, const struct sources *sources, struct task_reading *reading)
{
    size_t count = sources->sets.count + (sources->heads.count > 0);

    if (sources->loops.known.count == 0 && !sources->loops.is_unknown)
        return true;

    for (size_t i = 0; i < count; i++) {
        struct task_sampler sampler = {&notes->chains, reading,
                                       (uint32_t)MAXIMUM(reading->budget / count, (size_t)1)};

        if (i < sources->sets.count ? !weak_set_sample(&sampler, sources->sets.items[i])
                                    : !task_pages_sample(&notes->pages, &sampler, &sources->heads))
            return false;
    }
    return true;
}

static enum task_result read_tasks(void *context, const struct task_program *program,
                                   struct remote *remote, struct task_reading *reading)
{
    struct notes *notes = context;
    struct heap heap = {remote, &notes->process, &notes->offsets};
    struct sources sources = {0};

    notes->own_pid = program->own_pid;
    notes->chains.loops = &sources.loops;
    notes->chains.heap = &heap;
    notes->chains.has_unknown_task = false;
    asyncio_functions_begin(&notes->chains.functions, &heap);

    enum task_result result = find_sources(notes, &heap, &sources);
    if (result == TASKS_READ && !sample(notes, &sources, reading))
        result = TASKS_TORN;

    /* Once a job has read all that it may, every task looks absent. */
    if (remote->calls_left == 0 || remote->bytes_left < REMOTE_BYTE_LIMIT / 64)
        result = TASKS_TORN;
    else if (sources.is_unknown_build || notes->chains.has_unknown_task)
        result = ++notes->doubts < DOUBT_LIMIT ? TASKS_TORN : TASKS_UNSUPPORTED;
    else
        notes->doubts = 0;

    vector_deinit(&sources.sets);
    vector_deinit(&sources.heads);
    map_deinit(&sources.loops.known);
    heap_deinit(&heap);
    return result;
}

const struct task_reader asyncio_reader = {
    .noun = "asyncio tasks",
    .supported_versions = "CPython 3.11 to 3.15",
    .create_notes = create_notes,
    .destroy_notes = destroy_notes,
    .measure_notes = measure_notes,
    .read = read_tasks,
};
