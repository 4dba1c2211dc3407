/* Reads one word of the current process's memory. */
#pragma once

#include "bpf/shared.h"

/* 0 if it cannot be read. */
static __noinline uint64_t read_user_word(uint64_t address)
{
    uint64_t word = 0;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}
