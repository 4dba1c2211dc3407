/*
 * Caches the results of stack walks. A walk's result depends only on where it starts and on the
 * words that it reads. If all those words are unchanged, so is the result. Comparing them is many
 * times faster than walking, because no comparison has to wait for another.
 *
 * A witness is one such word, with its address. The cached walks form a tree that branches where a
 * word differed. So a replay reads only what the walk itself would read, in the same order. Each
 * memo belongs to one thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MEMO_WITNESS_LIMIT (1U << 19)
#define MEMO_BRANCH_LIMIT 16384

struct witness {
    const uint64_t *address;
    uint64_t value;
};

/* Where to go on if the witness `from` has this value instead. From 0, the value is a start. */
struct memo_branch {
    uint64_t value;
    uint32_t from;
    uint32_t to;
};

struct memo_result {
    uint64_t key;
    uint64_t detail;
};

/* A zeroed one is ready. When it is full it starts afresh. */
struct memo {
    uint64_t salt;
    uint32_t count;
    uint32_t branch_count;

    /* Where the last replay failed, after how many witnesses, and how many were noted since. */
    struct memo_branch miss;
    uint32_t miss_depth;
    uint32_t noted_count;

    /* By hash, a branch's place. The first branch is none, and leads nowhere. */
    uint16_t index[2 * MEMO_BRANCH_LIMIT];
    struct memo_branch branches[MEMO_BRANCH_LIMIT];
    struct witness witnesses[MEMO_WITNESS_LIMIT];
};

/* If this fails: walk, note each word, and then keep the result. Another salt forgets all. */
bool memo_replay(struct memo *memo, uint64_t salt, uint64_t start, struct memo_result *result);

/* Notes the aligned word that holds this address. Replays read it with no check. */
void memo_note(struct memo *memo, uint64_t address);

/* Does nothing unless the walk followed a replay that failed. */
void memo_keep(struct memo *memo, struct memo_result result);
