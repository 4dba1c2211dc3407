#include "lib/profile/waits/pools.h"

#include "lib/base/text.h"

/* The kernel cuts a thread's name to this length. */
#define NAME_LIMIT 15
#define DIGITS "0123456789"

struct member {
    uint32_t string;
    /* The name with '0' for each number. */
    char shape[NAME_LIMIT + 1];
    bool may_be_cut;
    /* The index of the member that names its pool. */
    size_t leader;
    /* In a leader, a bit for each of its numbers that differs within the pool. */
    uint32_t varying;
};

struct member_list {
    VECTOR_FIELDS(struct member);
};

static struct member make_member(uint32_t string, const char *name)
{
    struct member member = {string, .may_be_cut = strlen(name) == NAME_LIMIT};

    for (char *shape = member.shape; *name; shape++) {
        size_t digits = strspn(name, DIGITS);

        *shape = *(digits > 0 ? "0" : name);
        name += digits ?: 1;
    }
    return member;
}

static int compare_members(const void *left, const void *right)
{
    const struct member *first = left;
    const struct member *second = right;

    return strcmp(first->shape, second->shape) ?: COMPARE(first->string, second->string);
}

/*
 * A longer number leaves less room for the rest, so "Thread-12 (work" joins "Thread-2 (worke". It
 * does not if it could be the start of two pools' names.
 */
static size_t find_leader(const struct member_list *members, size_t index)
{
    const struct member *member = &members->items[index];
    const struct member *end = members->items + members->count;
    const struct member *next = member + 1;

    if (next < end && strcmp(member->shape, next->shape) == 0)
        return next->leader;
    if (next == end || !member->may_be_cut || !text_starts_with(next->shape, member->shape))
        return index;

    for (const struct member *other = next;
         other < end && text_starts_with(other->shape, member->shape); other++) {
        if (other->leader != next->leader)
            return index;
    }
    return next->leader;
}

static uint32_t find_varying_numbers(const char *name, const char *other)
{
    uint32_t varying = 0;

    for (uint32_t bit = 1; *(name += strcspn(name, DIGITS)); bit <<= 1) {
        other += strcspn(other, DIGITS);

        size_t length = strspn(name, DIGITS);
        size_t other_length = strspn(other, DIGITS);
        if (length != other_length || memcmp(name, other, length) != 0)
            varying |= bit;
        name += length;
        other += other_length;
    }
    return varying;
}

static uint32_t add_name(struct thread_pools *pools, const char *name, uint32_t varying)
{
    char result[NAME_LIMIT + 1] = "";

    for (char *next = result; *name;) {
        size_t digits = strspn(name, DIGITS);

        next =
            digits > 0 && (varying & 1) ? mempcpy(next, "*", 1) : mempcpy(next, name, digits ?: 1);
        varying >>= digits > 0;
        name += digits ?: 1;
    }
    return string_table_intern(&pools->names, result);
}

void thread_pools_init(struct thread_pools *pools, const struct profile *profile)
{
    AUTO_VECTOR struct member_list members = {0};

    string_table_init(&pools->names);
    pools->by_thread = NEW_ARRAY(uint32_t, profile->strings.offsets.count);
    profile_for_each(&profile->labels, label) {
        const char *name = profile_string(profile, label->text);
        if (!label->text || pools->by_thread[label->text] ||
            strcmp(profile_string(profile, label->key), "thread") != 0)
            continue;

        pools->by_thread[label->text] = string_table_intern(&pools->names, name);
        if (strlen(name) <= NAME_LIMIT && strpbrk(name, DIGITS))
            vector_push(&members, make_member(label->text, name));
    }

    vector_sort(&members, compare_members);
    for (size_t i = members.count; i-- > 0;) {
        struct member *member = &members.items[i];

        member->leader = find_leader(&members, i);
        struct member *leader = &members.items[member->leader];
        leader->varying |= find_varying_numbers(profile_string(profile, leader->string),
                                                profile_string(profile, member->string));
    }

    vector_for_each(&members, member) {
        const struct member *leader = &members.items[member->leader];

        pools->by_thread[member->string] =
            add_name(pools, profile_string(profile, leader->string), leader->varying);
    }
}

void thread_pools_deinit(struct thread_pools *pools)
{
    string_table_deinit(&pools->names);
    free(pools->by_thread);
}
