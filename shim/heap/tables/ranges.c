#include "shim/heap/tables/ranges.h"

#include "lib/base/macros.h"
#include "shim/common/memory.h"

/* Twice as many mappings as Linux usually allows. */
#define RANGE_LIMIT (1U << 17)

struct detail {
    struct holding holding;
    uint64_t serial;
    bool is_shared;
};

/* In no order, so that one store adds or removes a range. A place is free if its end is 0. */
struct table {
    volatile struct span spans[RANGE_LIMIT];
    struct detail details[RANGE_LIMIT];
};

_Atomic uint64_t ranges_serial;
static struct table *table;
static _Atomic size_t count;
/* No place before this is free. */
static size_t first_free;

static bool overlaps(size_t index, struct span span)
{
    return table->spans[index].end > span.begin && table->spans[index].begin < span.end;
}

bool ranges_overlap(struct span span)
{
    for (size_t i = count; i-- > 0;) {
        if (overlaps(i, span))
            return true;
    }
    return false;
}

static bool insert(struct span span, struct detail detail)
{
    while (first_free < count && table->spans[first_free].end)
        first_free++;
    table = table ?: memory_map(sizeof(*table));
    if (!table || first_free == RANGE_LIMIT)
        return false;

    table->details[first_free] = detail;
    table->spans[first_free].begin = span.begin;
    __atomic_store_n(&table->spans[first_free].end, span.end, __ATOMIC_RELEASE);
    count += first_free == count;
    return true;
}

bool ranges_add(struct span span, struct holding holding, bool is_shared)
{
    return insert(span, (struct detail){holding, ++ranges_serial, is_shared});
}

static void remove_range(size_t index)
{
    table->spans[index].end = 0;
    first_free = MINIMUM(first_free, index);
    while (count > 0 && !table->spans[count - 1].end)
        count--;
}

static uint64_t part_of(uint64_t bytes, uint64_t length, struct span whole)
{
    return (uint64_t)((double)bytes * ((double)length / (double)(whole.end - whole.begin)));
}

/* Returns what it has lost. If it is cut in two, the lower part keeps the count of blocks. */
static struct holding cut_range(size_t index, struct span cut)
{
    struct span whole = table->spans[index];
    struct detail *detail = &table->details[index];
    struct holding lost = detail->holding;
    uint64_t bytes = lost.amount.bytes;
    uint64_t below = cut.begin > whole.begin ? cut.begin - whole.begin : 0;
    uint64_t above = cut.end < whole.end ? whole.end - cut.end : 0;

    if (!below && !above) {
        remove_range(index);
        return lost;
    }

    struct detail upper = *detail;
    upper.holding.amount = (struct heap_amount){0, part_of(bytes, above, whole)};
    if (below)
        table->spans[index].end = cut.begin;
    else
        table->spans[index].begin = cut.end;
    detail->holding.amount.bytes = part_of(bytes, below ?: above, whole);

    lost.amount = (struct heap_amount){0, bytes - detail->holding.amount.bytes};
    if (below && above && insert((struct span){cut.end, whole.end}, upper))
        lost.amount = heap_amount_less(lost.amount, upper.holding.amount);
    return lost;
}

void ranges_cut(struct span span, uint64_t serial, holding_visitor *visit, void *context)
{
    for (size_t i = 0; i < count; i++) {
        if (overlaps(i, span) && table->details[i].serial <= serial) {
            struct holding lost = cut_range(i, span);

            visit(context, &lost);
        }
    }
}

void ranges_forget_shared(void)
{
    first_free = 0;
    for (size_t i = 0; i < count; i++) {
        if (table->spans[i].end && table->details[i].is_shared)
            remove_range(i);
    }
}

void ranges_visit(holding_visitor *visit, void *context)
{
    for (size_t i = 0; i < count; i++) {
        if (table->spans[i].end)
            visit(context, &table->details[i].holding);
    }
}
