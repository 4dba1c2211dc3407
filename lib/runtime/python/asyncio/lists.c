#include "lib/runtime/python/asyncio/lists.h"

#include "lib/base/macros.h"

#define PAGE_BYTES 4096ULL
/* A page holds up to 19 tasks. */
#define PAGE_LIMIT (1U << 18)
/* How many pages one reading may add to the index. */
#define GROWTH_LIMIT 16384
/* How many tasks outside the index one reading may follow. */
#define STRAY_LIMIT 4096
/* How many of the newest tasks a reading looks at, in all lists together, and at least in each. */
#define TAIL_LENGTH 128
#define SHORTEST_TAIL 4
/* For each empty page that a sample meets, this many more are checked. */
#define SWEEP_FACTOR 16
/* An index that is small enough to search whole keeps its empty pages for this many readings. */
#define SWEEP_INTERVAL 32

struct listed_task {
    uint64_t address;
    /* Its neighbours. Either may be a list's head, taken for the node of a task. */
    uint64_t next;
    uint64_t previous;
};

struct listed_tasks {
    VECTOR_FIELDS(struct listed_task);
};

void task_pages_deinit(struct task_pages *pages)
{
    vector_deinit(&pages->indexed);
    vector_deinit(&pages->pending);
    map_deinit(&pages->known);
}

size_t task_pages_measure(const struct task_pages *pages)
{
    return (pages->indexed.capacity + pages->pending.capacity) * sizeof(uint64_t) +
           map_bytes(&pages->known);
}

static uint64_t word_at(const uint8_t *bytes, size_t offset)
{
    uint64_t word;

    memcpy(&word, bytes + offset, sizeof(word));
    return word;
}

/* A task leaves its list when it is done, and its links are then cleared. */
static bool parse_task(struct heap *heap, const uint8_t *bytes, uint64_t address,
                       struct listed_task *task)
{
    const struct asyncio_offsets *offsets = heap->offsets;
    if (bytes[offsets->task_flag] != 1)
        return false;

    uint64_t type = word_at(bytes, heap->process->layout.object_type);
    uint64_t next = word_at(bytes, offsets->task_node);
    uint64_t previous = word_at(bytes, offsets->task_node + sizeof(uint64_t));

    *task = (struct listed_task){address, next - offsets->task_node, previous - offsets->task_node};
    return type >= PAGE_BYTES && next >= PAGE_BYTES && previous >= PAGE_BYTES &&
           (type | next | previous) % 8 == 0 && heap_describe_type(heap, type)->kind == OBJECT_TASK;
}

static bool read_task(struct heap *heap, uint64_t address, struct listed_task *task)
{
    uint8_t bytes[ASYNCIO_TASK_SIZE_LIMIT];

    return remote_read(heap->remote, bytes, heap->offsets->task_size, address) &&
           parse_task(heap, bytes, address, task);
}

/* Finds the tasks that begin in a page. The last may end in the next page, if there is one. */
static void search_page(struct heap *heap, uint64_t page, struct listed_tasks *tasks)
{
    uint8_t bytes[PAGE_BYTES + ASYNCIO_TASK_SIZE_LIMIT];

    tasks->count = 0;
    if (!remote_read(heap->remote, bytes, PAGE_BYTES + heap->offsets->task_size, page) &&
        !remote_read(heap->remote, bytes, PAGE_BYTES, page))
        return;

    for (size_t offset = 0; offset < PAGE_BYTES; offset += sizeof(uint64_t)) {
        struct listed_task task;

        if (parse_task(heap, bytes + offset, page + offset, &task))
            vector_push(tasks, task);
    }
}

static bool is_indexed(const struct task_pages *pages, uint64_t address)
{
    return map_get(&pages->known, address & -PAGE_BYTES);
}

static void suggest(struct task_pages *pages, uint64_t address)
{
    size_t count = pages->pending.count;

    if (!is_indexed(pages, address) && count < PAGE_LIMIT &&
        (count == 0 || pages->pending.items[count - 1] != (address & -PAGE_BYTES)))
        vector_push(&pages->pending, address & -PAGE_BYTES);
}

static void suggest_tail(struct task_pages *pages, struct heap *heap, uint64_t head, size_t length)
{
    uint64_t address =
        remote_word(heap->remote, head + sizeof(uint64_t)) - heap->offsets->task_node;
    struct listed_task task;

    for (; length > 0 && read_task(heap, address, &task); length--, address = task.previous)
        suggest(pages, address);

    /* If the newest task finished just now, the oldest still leads into the list. */
    suggest(pages, remote_word(heap->remote, head) - heap->offsets->task_node);
}

/* Returns false if there are more pages than one reading may add. */
static bool grow(struct task_pages *pages, struct heap *heap)
{
    AUTO_VECTOR struct listed_tasks tasks = {0};

    for (size_t searched = 0; pages->pending.count > 0;) {
        if (searched == GROWTH_LIMIT || pages->indexed.count == PAGE_LIMIT)
            return false;

        uint64_t page = pages->pending.items[--pages->pending.count];
        if (is_indexed(pages, page))
            continue;

        searched++;
        search_page(heap, page, &tasks);
        if (tasks.count == 0)
            continue;

        map_set(&pages->known, page, pages);
        vector_push(&pages->indexed, page);
        vector_for_each(&tasks, task) {
            suggest(pages, task->next);
            suggest(pages, task->previous);
        }
    }
    return true;
}

/* Checks up to `count` pages, and drops those that have no tasks left. */
static void sweep(struct task_pages *pages, struct heap *heap, size_t count)
{
    AUTO_VECTOR struct listed_tasks tasks = {0};

    for (count = MINIMUM(count, pages->indexed.count); count > 0; count--) {
        pages->sweep_position %= pages->indexed.count;

        uint64_t *page = &pages->indexed.items[pages->sweep_position];
        search_page(heap, *page, &tasks);
        if (tasks.count > 0) {
            pages->sweep_position++;
        } else {
            map_remove(&pages->known, *page);
            *page = pages->indexed.items[--pages->indexed.count];
        }
    }
}

/* Lists a page's tasks, and the strays before each. Returns false if there are too many strays. */
static bool list_window(struct task_pages *pages, struct heap *heap, uint64_t page,
                        size_t *strays_left, struct task_addresses *addresses)
{
    AUTO_VECTOR struct listed_tasks tasks = {0};

    addresses->count = 0;
    remote_forget(heap->remote);
    search_page(heap, page, &tasks);
    vector_for_each(&tasks, task) {
        struct listed_task stray = *task;

        vector_push(addresses, task->address);
        while (!is_indexed(pages, stray.previous) && read_task(heap, stray.previous, &stray)) {
            if ((*strays_left)-- == 0)
                return false;
            vector_push(addresses, stray.address);
            suggest(pages, stray.address);
        }
    }
    return true;
}

/* Searches one page from each of `count` equal ranges of the index. */
static bool sample_index(struct task_pages *pages, struct task_sampler *sampler, size_t count,
                         size_t *empty_count)
{
    AUTO_VECTOR struct task_addresses tasks = {0};
    size_t strays_left = STRAY_LIMIT;

    pages->task_count = 0;
    for (size_t range = 0; range < count; range++) {
        size_t begin = range * pages->indexed.count / count;
        size_t size = (range + 1) * pages->indexed.count / count - begin;
        uint64_t page = pages->indexed.items[begin + task_random(sampler->reading, size)];

        if (!list_window(pages, sampler->chains->heap, page, &strays_left, &tasks))
            return false;

        *empty_count += tasks.count == 0;
        pages->task_count += (double)(tasks.count * size);
        task_sampler_take(sampler, &tasks, (double)size, chain_read_task);
    }
    return true;
}

bool task_pages_sample(struct task_pages *pages, struct task_sampler *sampler,
                       const struct task_addresses *heads)
{
    struct heap *heap = sampler->chains->heap;
    size_t empty_count = 0;

    remote_forget(heap->remote);
    vector_for_each(heads, head) {
        suggest_tail(pages, heap, *head,
                     MAXIMUM(TAIL_LENGTH / heads->count, (size_t)SHORTEST_TAIL));
    }
    if (!grow(pages, heap))
        return false;

    size_t count = task_sampler_plan(sampler, pages->indexed.count);
    bool is_partial = count < pages->indexed.count;
    sampler->is_crowded =
        pages->task_count > sampler->tasks_left || (is_partial && pages->reading_count == 0);
    if (!sample_index(pages, sampler, count, &empty_count))
        return false;

    if (++pages->reading_count % SWEEP_INTERVAL == 0 || is_partial)
        sweep(pages, heap, empty_count * SWEEP_FACTOR);
    return true;
}
