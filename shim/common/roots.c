#include "shim/common/roots.h"

#include <sys/auxv.h>

#include "shim/common/memory.h"
#include "shim/common/modules.h"

#define ENTRY_STUB_LIMIT 96
#define WORDS_IN_READ 64

/* The loader calls the libraries' constructors from its own entry stub. */
static bool is_in_loaders_stub(uint64_t address)
{
    const Elf64_Ehdr *loader = (const Elf64_Ehdr *)getauxval(AT_BASE);

    return loader && address - (uintptr_t)loader - loader->e_entry < ENTRY_STUB_LIMIT;
}

bool roots_find_rule(uint64_t return_address, struct unwind_rule *rule)
{
    const uint8_t *code = (const uint8_t *)return_address;

    if (!memory_is_readable(return_address) ||
        !memory_is_readable(return_address + ARCH_FIBER_EXIT_SIZE))
        return false;

    *rule = (struct unwind_rule){RULE_OUTERMOST, arch_is_fiber_exit(code) ? RULE_NOT_CALLED : 0};
    return rule->flags || is_in_loaders_stub(return_address) ||
           (return_address - getauxval(AT_ENTRY) < ENTRY_STUB_LIMIT && arch_is_halt(code));
}

/* If the stack were damaged, the real callers would still be there. */
static bool has_no_caller_above(uint64_t sp)
{
    uint64_t words[WORDS_IN_READ];
    struct module module;

    for (uint64_t at = sp & -sizeof(words); at < sp + ARCH_PAGE_SIZE; at += sizeof(words)) {
        memory_fetch(words, sizeof(words), at);
        for (size_t i = at < sp ? (sp - at) / ARCH_WORD : 0; i < WORDS_IN_READ; i++) {
            if (words[i] >= ARCH_PAGE_SIZE && modules_find(words[i], &module))
                return false;
        }
    }
    return true;
}

bool roots_is_fiber_start(struct fiber_verdict *last, const struct unwind_state *state,
                          const struct unwind_frame *frame)
{
    if (state->pc != 0 || state->flags != 0 || frame->is_inferred)
        return false;

    if (last->address != frame->address)
        *last =
            (struct fiber_verdict){frame->address, has_no_caller_above(state->registers[ARCH_SP])};
    return last->is_start;
}
