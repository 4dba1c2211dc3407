#include "daemon/collector/process/shedding.h"

#include "daemon/collector/process/tenants.h"
#include "lib/base/hash/map.h"

/* Measuring visits every mapping, so the table must grow by an eighth before the next time. */
#define NEARLY_FULL (PROCESSES_SIZE_LIMIT / 8 * 7)
#define SIZE_AFTER_SHEDDING (NEARLY_FULL - (1U << 20))

#define UNSAMPLED_FACTOR 4
#define IDLE_FACTOR 4

/* An empty address space, the allocator's headers, and a candidate with room to sort it. */
#define PROCESS_OVERHEAD 192

struct candidate {
    struct process *process;
    /* Its part of its address space. */
    size_t space_size;
    /* Its own weight, and later that of all its tenant's processes up to it. */
    size_t weight;
};

struct candidates {
    VECTOR_FIELDS(struct candidate);
};

static size_t text_size(const char *text)
{
    return text ? strlen(text) + 16 : 0;
}

static size_t labels_share(const struct process_labels *labels)
{
    if (!labels)
        return 0;

    size_t size = sizeof(*labels) + text_size(labels->cgroup.cgroup) +
                  text_size(labels->cgroup.service) + text_size(labels->cgroup.container_id) +
                  text_size(labels->cgroup.pod_uid);
    for (size_t i = 0; i < VARIABLE_LABEL_LIMIT; i++)
        size += text_size(labels->variables[i]);
    return size / labels->references;
}

static size_t view_size(const struct walk_view *view)
{
    return view->mappings.capacity * vector_item_size(&view->mappings) +
           view->evicted.capacity * vector_item_size(&view->evicted) +
           (view->outline ? sizeof(*view->outline) : 0);
}

size_t shedding_take_growth(struct process *process)
{
    size_t before = process->own_size;

    process->own_size = sizeof(*process) + PROCESS_OVERHEAD + view_size(&process->view) +
                        labels_share(process->labels) + text_size(process->program) +
                        text_size(process->name.read) +
                        (process->stepper ? sizeof(*process->stepper) : 0) +
                        process->runtimes.capacity * vector_item_size(&process->runtimes);
    return MAXIMUM(process->own_size, before) - before + address_space_take_growth(process->space);
}

/* `sizes` has those of the shared spaces, so that each is visited once. */
static size_t space_share(struct map *sizes, const struct address_space *space)
{
    size_t size = (uintptr_t)map_get(sizes, (uintptr_t)space) ?: address_space_size(space);

    if (space->references > 1 && space->current.count + space->replaced.count > 64)
        map_set(sizes, (uintptr_t)space, (void *)size);
    return size / space->references;
}

static size_t factor_of(const struct process *process, uint64_t now)
{
    bool is_idle = process->references == 1 && process->last_active + PROCESS_KEEP_ENDED < now;

    return (process->is_sampled ? 1 : UNSAMPLED_FACTOR) * (is_idle ? IDLE_FACTOR : 1);
}

/* Returns their size. */
static size_t list_candidates(struct process_list *all, uint64_t now, struct candidates *candidates)
{
    size_t total = 0;
    struct map sizes = {0};
    struct process *process;

    LIST_FOREACH(process, all, in_all)
    {
        shedding_take_growth(process);

        size_t space_size = space_share(&sizes, process->space);
        size_t size = process->own_size + space_size;
        size_t weight = size * factor_of(process, now);
        vector_push(candidates, (struct candidate){process, space_size, weight});
        total += size;
    }
    map_deinit(&sizes);
    return total;
}

/* Of two that weigh the same, the one that was active later is kept longer. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *first = left;
    const struct candidate *second = right;

    if (first->weight != second->weight)
        return COMPARE(first->weight, second->weight);
    return COMPARE(second->process->last_active, first->process->last_active);
}

/* Taking from the end then brings the heaviest tenants down to the same level. */
static void rank(struct candidates *candidates)
{
    struct map totals = {0};

    vector_sort(candidates, compare_candidates);
    vector_for_each(candidates, candidate) {
        const struct process *process = candidate->process;
        uint64_t tenant = process->is_sampled || !process->inherited_tenant
                              ? tenants_key(process, process->user)
                              : process->inherited_tenant;

        candidate->weight += (uintptr_t)map_get(&totals, tenant);
        map_set(&totals, tenant, (void *)candidate->weight);
    }
    map_deinit(&totals);
    vector_sort(candidates, compare_candidates);
}

/*
 * /proc tells only the present, so it holds from the last change that is forgotten here. BPF's
 * table may have been wrong for a moment after that.
 */
static void empty(struct walk_tables *tables, struct process *process)
{
    uint64_t now = clock_now();
    uint64_t changed_at = process->view.mapped_at;

    if (process->is_sampled)
        changed_at = MINIMUM(changed_at + PROCESS_KEEP_ENDED, now);
    changed_at = MAXIMUM(changed_at, process->since);
    process->known_since = MAXIMUM(process->known_since, changed_at);
    process->shed_at = now;
    process->is_shed = true;
    process->is_complete = false;
    process->searched_for_cuda = 0;

    walk_tables_withdraw(tables, process->pid, &process->view);
    walk_view_deinit(&process->view);
    address_space_release(process->space);
    process->space = address_space_create();
}

/* Returns how much that is expected to free. */
static size_t shed(struct walk_tables *tables, const struct candidate *candidate)
{
    struct process *process = candidate->process;
    size_t view = view_size(&process->view);
    size_t kept = process->own_size - view;
    bool has_little = candidate->space_size + view < kept;

    /* Only a sample or a job still holds it, and those have limits of their own. */
    if (has_little && process->is_to_be_dropped)
        return 0;

    empty(tables, process);
    process->is_to_be_dropped |= has_little;
    return candidate->space_size + view + (has_little ? kept : 0);
}

bool shedding_shed(struct process_list *all, struct walk_tables *tables, size_t index_size,
                   size_t *measured)
{
    AUTO_VECTOR struct candidates candidates = {0};
    size_t size = index_size + list_candidates(all, tables->drained_until, &candidates);
    size_t freed = 0;

    *measured = MINIMUM(size, (size_t)NEARLY_FULL);
    if (size <= NEARLY_FULL)
        return false;

    rank(&candidates);
    while (candidates.count > 0 && size - freed > SIZE_AFTER_SHEDDING)
        freed += shed(tables, &candidates.items[--candidates.count]);
    return freed > 0;
}
