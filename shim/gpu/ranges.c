#include "shim/gpu/ranges.h"

#include <string.h>

#include "lib/base/macros.h"
#include "shim/gpu/keys.h"

static char *append(char *end, const char *limit, const char *text)
{
    end = mempcpy(end, text, strnlen(text, (size_t)(limit - end)));
    *end = '\0';
    return end;
}

int ranges_push(struct ranges *ranges, const char *domain, const char *text)
{
    if (ranges->count < GPU_RANGE_LIMIT) {
        struct range *range = &ranges->open[ranges->count];
        const char *limit = range->name + GPU_RANGE_NAME_SIZE - 1;
        char *end = range->name;

        range->domain = domain;
        if (domain)
            end = append(append(end, limit, domain), limit, ": ");
        append(end, limit, text ? text : "");
    }
    return (int)ranges->count++;
}

/* Each registration of one domain has a handle of its own. */
static bool is_same_domain(const char *left, const char *right)
{
    return left == right || (left && right && strcmp(left, right) == 0);
}

int ranges_pop(struct ranges *ranges, const char *domain)
{
    if (ranges->count > GPU_RANGE_LIMIT)
        return (int)--ranges->count;

    for (uint32_t i = ranges->count; i-- > 0;) {
        if (!is_same_domain(ranges->open[i].domain, domain))
            continue;

        ranges->count--;
        ranges->keyed_count = MINIMUM(ranges->keyed_count, i);
        memmove(&ranges->open[i], &ranges->open[i + 1], (ranges->count - i) * sizeof(struct range));
        return (int)i;
    }
    return -1;
}

uint64_t ranges_key(struct ranges *ranges, uint64_t salt)
{
    uint32_t count = MINIMUM(ranges->count, (uint32_t)GPU_RANGE_LIMIT);
    uint32_t done = ranges->salt == salt ? ranges->keyed_count : 0;

    if (done > 0 && !key_was_sent(ranges->open[done - 1].key))
        done = 0;

    uint64_t key = done > 0 ? ranges->open[done - 1].key : 0;
    ranges->salt = salt;
    ranges->keyed_count = done;
    for (uint32_t i = done; i < count; i++) {
        key = ranges->open[i].key = key_of_name(GPU_RECORD_RANGE, salt, key, ranges->open[i].name);
        if (ranges->keyed_count == i && key_was_sent(key))
            ranges->keyed_count++;
    }
    return key;
}
