/* Reads words of the current task's user stack, through a cache of one block. */
#pragma once

#include "bpf/shared.h"

/* One read of a block costs little more than one of a word. Aligned, it never crosses a page. */
#define STACK_BLOCK_SIZE 1024ULL

struct stack_block {
    uint64_t address;
    uint64_t words[STACK_BLOCK_SIZE / ARCH_WORD];
};

static __always_inline void stack_block_clear(struct stack_block *block)
{
    block->address = UINT64_MAX;
}

static __always_inline bool stack_block_has(const struct stack_block *block, uint64_t address)
{
    return (address & ~(STACK_BLOCK_SIZE - ARCH_WORD)) == block->address;
}

/* For a word that the block has. */
static __always_inline enum unwind_status stack_block_take(const struct stack_block *block,
                                                           uint64_t address, uint64_t *value)
{
    UNWIND_OPAQUE(address);
    *value = block->words[address % STACK_BLOCK_SIZE / ARCH_WORD];
    return UNWIND_CONTINUE;
}

/* For any other. */
static __always_inline enum unwind_status stack_block_fetch(struct stack_block *block,
                                                            uint64_t address, uint64_t *value)
{
    uint64_t block_address = address & ~(STACK_BLOCK_SIZE - 1);

    if (address % ARCH_WORD != 0)
        return bpf_probe_read_user(value, sizeof(*value), (void *)address) ? UNWIND_UNREADABLE
                                                                           : UNWIND_CONTINUE;

    stack_block_clear(block);
    if (bpf_probe_read_user(block->words, STACK_BLOCK_SIZE, (void *)block_address))
        return UNWIND_UNREADABLE;

    block->address = block_address;
    return stack_block_take(block, address, value);
}
