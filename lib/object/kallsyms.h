/* The kernel's functions, with those of its modules and BPF programs, from /proc/kallsyms. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/object/symbols.h"

#define KALLSYMS_SIZE_LIMIT (256U << 20)

/* A zeroed one is empty. */
struct kallsyms {
    struct symbol_table symbols;
    struct buffer names;
    /* The core kernel's code, which never changes. */
    uint64_t text_begin;
    uint64_t text_end;
};

/* Replaces the contents with what the descriptor holds. */
int kallsyms_read(struct kallsyms *kallsyms, int descriptor);
void kallsyms_deinit(struct kallsyms *kallsyms);

bool kallsyms_is_core(const struct kallsyms *kallsyms, uint64_t address);
const struct symbol *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address);
