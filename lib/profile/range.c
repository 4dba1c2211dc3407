#include "lib/profile/range.h"

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct time_range *)left)->begin,
                   ((const struct time_range *)right)->begin);
}

void range_list_join(struct range_list *list)
{
    size_t kept = 0;

    vector_sort(list, compare_ranges);
    vector_for_each(list, range) {
        if (kept > 0 && range->begin <= list->items[kept - 1].end)
            list->items[kept - 1].end = MAXIMUM(list->items[kept - 1].end, range->end);
        else
            list->items[kept++] = *range;
    }
    list->count = kept;
}

void range_list_gaps(const struct range_list *list, struct time_range whole, uint64_t shortest,
                     struct range_list *gaps)
{
    uint64_t begin = whole.begin;

    for (size_t i = 0; i <= list->count; i++) {
        uint64_t end = i < list->count ? MINIMUM(list->items[i].begin, whole.end) : whole.end;

        if (end > begin && end - begin >= shortest)
            vector_push(gaps, (struct time_range){begin, end});
        if (i < list->count)
            begin = MAXIMUM(begin, list->items[i].end);
    }
}
