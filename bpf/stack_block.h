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

static __always_inline uint64_t word_in_block(const struct stack_block *block, uint64_t address)
{
    UNWIND_OPAQUE(address);
    return block->words[address % STACK_BLOCK_SIZE / ARCH_WORD];
}

static __noinline enum unwind_status read_beyond_block(struct stack_block *block, uint64_t address,
                                                       uint64_t *value)
{
    uint64_t block_address = address & ~(STACK_BLOCK_SIZE - 1);

    if (address % ARCH_WORD != 0)
        return bpf_probe_read_user(value, sizeof(*value), (void *)address) ? UNWIND_UNREADABLE
                                                                           : UNWIND_CONTINUE;

    stack_block_clear(block);
    if (bpf_probe_read_user(block->words, STACK_BLOCK_SIZE, (void *)block_address))
        return UNWIND_UNREADABLE;

    block->address = block_address;
    *value = word_in_block(block, address);
    return UNWIND_CONTINUE;
}

/* The common case makes no call, since calls are expensive on a kernel that guards every return. */
static __always_inline enum unwind_status stack_block_read(struct stack_block *block,
                                                           uint64_t address, uint64_t *value)
{
    if ((address & ~(STACK_BLOCK_SIZE - ARCH_WORD)) != block->address)
        return read_beyond_block(block, address, value);

    *value = word_in_block(block, address);
    return UNWIND_CONTINUE;
}
