#include "shim/common/memo.h"

#include <string.h>

#include "lib/base/hash/mix.h"
#include "lib/base/macros.h"

/* A walk that reads more is never kept. */
#define WALK_LIMIT 32768

/* A walk's last witness is of this word, and always differs. The result lies after it. */
static const uint64_t end_mark = 0;
#define END_SIZE 2

/* The entry of the index that has this branch, or else an empty one. */
static uint16_t *find_entry(struct memo *memo, const struct memo_branch *wanted)
{
    uint64_t hash = (wanted->value + wanted->from * 0x10001ULL) * HASH_MULTIPLIER;

    for (uint64_t probe = hash >> 40;; probe++) {
        uint16_t *entry = &memo->index[probe % ARRAY_SIZE(memo->index)];
        const struct memo_branch *branch = &memo->branches[*entry];

        if (!*entry || (branch->from == wanted->from && branch->value == wanted->value))
            return entry;
    }
}

static void start_afresh(struct memo *memo, uint64_t salt)
{
    if (memo->branch_count > 1)
        memset(memo->index, 0, sizeof(memo->index));
    memo->salt = salt;
    memo->count = 1;
    memo->branch_count = 1;
}

static const struct witness *first_to_differ(const struct witness *witness)
{
    for (;; witness += 8) {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            if (__builtin_expect(*witness[i].address != witness[i].value, false))
                return &witness[i];
        }
    }
}

bool memo_replay(struct memo *memo, uint64_t salt, uint64_t start, struct memo_result *result)
{
    struct memo_branch miss = {start};
    uint32_t depth = 0;

    if (memo->salt != salt || memo->branch_count == MEMO_BRANCH_LIMIT ||
        memo->count > MEMO_WITNESS_LIMIT - WALK_LIMIT - END_SIZE)
        start_afresh(memo, salt);

    for (uint32_t next; (next = memo->branches[*find_entry(memo, &miss)].to);) {
        const struct witness *witness = first_to_differ(&memo->witnesses[next]);

        if (witness->address == &end_mark) {
            memcpy(result, witness + 1, sizeof(*result));
            memo->noted_count = WALK_LIMIT;
            return true;
        }

        miss = (struct memo_branch){*witness->address, (uint32_t)(witness - memo->witnesses)};
        depth += miss.from - next + 1;
    }

    memo->miss = miss;
    memo->miss_depth = depth;
    memo->noted_count = 0;
    return false;
}

void memo_note(struct memo *memo, uint64_t address)
{
    const uint64_t *word = (const uint64_t *)(address & -sizeof(*word));

    if (memo->noted_count < WALK_LIMIT)
        memo->witnesses[memo->count + memo->noted_count++] = (struct witness){word, *word};
}

void memo_keep(struct memo *memo, struct memo_result result)
{
    struct witness *noted = &memo->witnesses[memo->count];
    uint32_t noted_count = memo->noted_count;
    uint32_t depth = memo->miss_depth;

    memo->noted_count = WALK_LIMIT;
    if (noted_count == WALK_LIMIT || noted_count < depth)
        return;

    /* Unless something that is not noted has changed, the walk read what the replay did. */
    if (depth > 0 && (noted[depth - 1].address != memo->witnesses[memo->miss.from].address ||
                      noted[depth - 1].value != memo->miss.value))
        return;

    uint32_t length = noted_count - depth;
    memmove(noted, noted + depth, length * sizeof(*noted));
    noted[length] = (struct witness){&end_mark, 1};
    memcpy(&noted[length + 1], &result, sizeof(result));

    memo->miss.to = memo->count;
    memo->branches[memo->branch_count] = memo->miss;
    *find_entry(memo, &memo->miss) = (uint16_t)memo->branch_count++;
    memo->count += length + END_SIZE;
}
