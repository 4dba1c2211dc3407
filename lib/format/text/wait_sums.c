#include "lib/format/text/wait_sums.h"

#include "lib/profile/causes.h"
#include "lib/profile/waits/idle.h"

/* A cause names this many culprits at most, and each has at least a twentieth of its time. */
#define CULPRITS_PER_CAUSE 3
#define LEAST_CULPRIT_PART 20

static struct wait_group group_of(const struct profile *profile, const struct wait *wait,
                                  struct wait_threads threads)
{
    struct wait_group group = {wait->cause};
    uint32_t by = profile_find_text(profile, wait->total->labels, PROFILE_BY_KEY);

    if (!wait->cause) {
        group.threads = threads;
    } else if (wait->link) {
        group.blame = wait->is_held ? BLAME_HELD_BY : BLAME_WOKEN_BY;
        group.culprit = wait_place_of_culprit(profile, wait);
    } else if (by) {
        group.blame = BLAME_BY;
        group.culprit.names[0] = by;
    }
    return group;
}

static void add_wait(struct wait_sums *sums, struct wait_reader *reader,
                     const struct profile_total *total, struct wait_threads threads)
{
    const struct profile *profile = sums->profile;
    struct wait wait = wait_read(reader, total);
    const struct wait_call *idle_call = wait_find_idle_call(reader, &wait);

    /* A thread that nobody has named has its process's name, which tells nothing new. */
    bool is_unnamed = profile_find_text(profile, total->labels, "comm") ==
                      profile_find_text(profile, total->labels, "thread");

    if (idle_call) {
        struct wait_idler idler = {threads};
        if (!sums->service && is_unnamed)
            idler.threads.pool = 0;
        if (sums->service && !threads.pool)
            idler.place.names[0] = profile->symbols.items[idle_call->symbol].name;

        uint32_t index = table_intern(&sums->idlers, &idler);
        sums->idlers.items[index].value += total->value;
        sums->idle_value += total->value;
        sums->has_tasks |= wait_runs_tasks(profile, &wait, idle_call);
        return;
    }

    if (wait.cause && is_unnamed)
        threads.pool = 0;

    struct wait_group group = group_of(profile, &wait, threads);
    struct wait_row row = {table_intern(&sums->groups, &group), threads,
                           wait_place_of_waiter(profile, &wait)};
    uint32_t index = table_intern(&sums->rows, &row);

    sums->rows.items[index].value += total->value;
    sums->groups.items[row.group].value += total->value;
}

static bool is_lesser(const struct wait_group *group)
{
    return group->blame != BLAME_NONE && !group->culprit.names[0];
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const struct wait_group *groups = context;
    const struct wait_group *first = &groups[*(const uint32_t *)left];
    const struct wait_group *second = &groups[*(const uint32_t *)right];

    return COMPARE(second->cause_value, first->cause_value)    ?:
           COMPARE(first->cause, second->cause)                ?:
           COMPARE(is_lesser(first), is_lesser(second))        ?:
           COMPARE(second->value, first->value)                ?:
           COMPARE(first, second);
}

static int compare_rows(const void *left, const void *right)
{
    const struct wait_row *first = left;
    const struct wait_row *second = right;

    return COMPARE(first->group, second->group) ?: COMPARE(second->value, first->value);
}

static int compare_idlers(const void *left, const void *right)
{
    return COMPARE(((const struct wait_idler *)right)->value,
                   ((const struct wait_idler *)left)->value);
}

/* Returns the groups' indices in the order of the table, for the caller to free. */
static uint32_t *rank_groups(struct wait_sums *sums)
{
    AUTO_FREE uint64_t *by_cause = NEW_ARRAY(uint64_t, sums->profile->strings.offsets.count);
    uint32_t *order = NEW_ARRAY(uint32_t, sums->groups.count);

    profile_for_each(&sums->groups, group)
        by_cause[group->cause] += group->value;
    for (uint32_t i = 1; i < sums->groups.count; i++) {
        sums->groups.items[i].cause_value = by_cause[sums->groups.items[i].cause];
        order[i] = i;
    }
    qsort_r(order + 1, sums->groups.count - 1, sizeof(*order), compare_groups, sums->groups.items);
    return order;
}

/* Puts the groups in order, and merges each cause's lesser culprits. Returns their new indices. */
static uint32_t *merge_groups(struct wait_sums *sums)
{
    AUTO_FREE uint32_t *order = rank_groups(sums);
    AUTO_TABLE __typeof__(sums->groups) unmerged = sums->groups;
    uint32_t *indices = NEW_ARRAY(uint32_t, unmerged.count);
    size_t rank = 0;

    table_init_keyed(&sums->groups, offsetof(struct wait_group, value));
    for (size_t i = 1; i < unmerged.count; i++) {
        struct wait_group group = unmerged.items[order[i]];
        uint64_t value = group.value;

        rank = group.cause == unmerged.items[order[i - 1]].cause ? rank + 1 : 0;
        if (rank >= CULPRITS_PER_CAUSE ||
            (rank > 0 && value < group.cause_value / LEAST_CULPRIT_PART))
            group.culprit = (struct wait_place){0};

        group.value = 0;
        indices[order[i]] = table_intern(&sums->groups, &group);
        sums->groups.items[indices[order[i]]].value += value;
    }
    return indices;
}

/* The waits of one service with one cause at one place, on any of its lines. */
struct wait_site {
    uint32_t service;
    uint32_t cause;
    struct wait_place place;
    /* The key ends here. */
    uint32_t line;
    bool has_other_lines;
};

/* A row keeps its line only if that tells it from another. This leaves the rows to be merged. */
static void drop_needless_lines(struct wait_sums *sums)
{
    AUTO_FREE uint32_t *by_row = NEW_ARRAY(uint32_t, sums->rows.count);
    AUTO_TABLE TABLE(struct wait_site) sites;

    table_init_keyed(&sites, offsetof(struct wait_site, line));
    for (size_t i = 1; i < sums->rows.count; i++) {
        const struct wait_row *row = &sums->rows.items[i];
        struct wait_site site = {row->threads.service, sums->groups.items[row->group].cause,
                                 row->place, row->place.line};

        site.place.line = 0;
        by_row[i] = table_intern(&sites, &site);
        sites.items[by_row[i]].has_other_lines |= sites.items[by_row[i]].line != site.line;
    }

    for (size_t i = 1; i < sums->rows.count; i++) {
        if (!sites.items[by_row[i]].has_other_lines)
            sums->rows.items[i].place.line = 0;
    }
}

static void put_in_order(struct wait_sums *sums)
{
    AUTO_FREE uint32_t *groups = merge_groups(sums);
    AUTO_TABLE __typeof__(sums->rows) unmerged = sums->rows;

    table_init_keyed(&sums->rows, offsetof(struct wait_row, value));
    profile_for_each(&unmerged, original) {
        struct wait_row row = {groups[original->group], original->threads, original->place};
        uint32_t index = table_intern(&sums->rows, &row);

        sums->rows.items[index].value += original->value;
    }
    qsort(sums->rows.items + 1, sums->rows.count - 1, sizeof(struct wait_row), compare_rows);
    qsort(sums->idlers.items + 1, sums->idlers.count - 1, sizeof(struct wait_idler),
          compare_idlers);
}

static uint32_t service_of(const struct profile *profile, const struct profile_total *total)
{
    return profile_find_text(profile, total->labels, "service")
               ?: profile_find_text(profile, total->labels, "comm");
}

static uint32_t find_only_service(const struct profile *profile, uint32_t stream)
{
    uint32_t only = 0;

    profile_for_each(&profile->totals, total) {
        if (total->stream != stream || total->value == 0)
            continue;

        uint32_t service = service_of(profile, total);
        if (!service || (only && service != only))
            return 0;
        only = service;
    }
    return only;
}

void wait_sums_init(struct wait_sums *sums, const struct profile *profile, uint32_t stream)
{
    AUTO_WAIT_READER struct wait_reader reader;

    *sums = (struct wait_sums){profile, .service = find_only_service(profile, stream)};
    wait_reader_init(&reader, profile);
    thread_pools_init(&sums->pools, profile);
    table_init_keyed(&sums->groups, offsetof(struct wait_group, value));
    table_init_keyed(&sums->rows, offsetof(struct wait_row, value));
    table_init_keyed(&sums->idlers, offsetof(struct wait_idler, value));

    profile_for_each(&profile->totals, total) {
        if (total->stream != stream || total->value == 0)
            continue;

        struct wait_threads threads = {
            service_of(profile, total),
            sums->pools.by_thread[profile_find_text(profile, total->labels, "thread")],
        };
        add_wait(sums, &reader, total, threads);
    }
    drop_needless_lines(sums);
    put_in_order(sums);
}

void wait_sums_deinit(struct wait_sums *sums)
{
    thread_pools_deinit(&sums->pools);
    table_deinit(&sums->groups);
    table_deinit(&sums->rows);
    table_deinit(&sums->idlers);
}
