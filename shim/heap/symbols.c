#include "shim/heap/symbols.h"

#include <sys/mman.h>

#include "lib/arch/arch.h"

#define HIDDEN_VERSION 0x8000

struct symbol_table {
    const Elf64_Sym *symbols;
    const char *names;
    const uint16_t *versions;
    const uint32_t *gnu_hash;
    const uint32_t *old_hash;
};

bool symbols_is_shim(const struct link_map *library)
{
    return library->l_ld == _DYNAMIC;
}

static struct symbol_table read_table(const struct link_map *library)
{
    struct symbol_table table = {0};

    for (const Elf64_Dyn *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* glibc has relocated these, except in the vDSO. musl has not. */
        uint64_t value = entry->d_un.d_ptr;
        const void *address = (void *)(value < library->l_addr ? value + library->l_addr : value);

        if (entry->d_tag == DT_SYMTAB)
            table.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            table.names = address;
        else if (entry->d_tag == DT_VERSYM)
            table.versions = address;
        else if (entry->d_tag == DT_GNU_HASH)
            table.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            table.old_hash = address;
    }
    return table;
}

static bool defines(const struct symbol_table *table, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &table->symbols[index];

    return symbol->st_shndx != SHN_UNDEF && symbol->st_value &&
           strcmp(table->names + symbol->st_name, name) == 0 &&
           !(table->versions && (table->versions[index] & HIDDEN_VERSION));
}

static uint32_t find_by_gnu_hash(const struct symbol_table *table, const char *name)
{
    uint32_t bucket_count = table->gnu_hash[0];
    uint32_t first_hashed = table->gnu_hash[1];
    const uint32_t *buckets = table->gnu_hash + 4 + 2 * (size_t)table->gnu_hash[2];
    const uint32_t *chain = buckets + bucket_count - first_hashed;
    uint32_t hash = 5381;

    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;

    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if ((chain[index] | 1) == (hash | 1) && defines(table, index, name))
            return index;
        if (chain[index] & 1)
            break;
    }
    return 0;
}

static uint32_t find_index(const struct symbol_table *table, const char *name)
{
    if (table->gnu_hash)
        return find_by_gnu_hash(table, name);

    for (uint32_t index = 1; table->old_hash && index < table->old_hash[1]; index++) {
        if (defines(table, index, name))
            return index;
    }
    return 0;
}

void *symbols_find_in(const struct link_map *library, const char *name)
{
    struct symbol_table table = read_table(library);
    uint32_t index = table.symbols && table.names ? find_index(&table, name) : 0;
    if (!index)
        return NULL;

    void *address = (void *)(library->l_addr + table.symbols[index].st_value);
    if (ELF64_ST_TYPE(table.symbols[index].st_info) == STT_GNU_IFUNC)
        return ((void *(*)(void))address)();
    return address;
}

void *symbols_find_next(const char *name, const struct link_map **definer)
{
    bool is_past_shim = false;

    for (const struct link_map *library = modules_program(); library; library = library->l_next) {
        void *address = is_past_shim ? symbols_find_in(library, name) : NULL;

        if (address && definer)
            *definer = library;
        if (address)
            return address;
        is_past_shim |= symbols_is_shim(library);
    }
    return NULL;
}

/* The loader passes over a symbol that has no value. The table lies just before the names. */
void symbols_withdraw(const char *const *names, size_t count)
{
    const struct link_map *shim = modules_program();

    while (!symbols_is_shim(shim))
        shim = shim->l_next;

    struct symbol_table table = read_table(shim);
    char *first_page = (char *)((uintptr_t)table.symbols & -ARCH_PAGE_SIZE);
    size_t size = (size_t)(table.names - first_page);
    if (count == 0 || !table.symbols || !table.names || table.names < first_page ||
        mprotect(first_page, size, PROT_READ | PROT_WRITE))
        return;

    for (size_t i = 0; i < count; i++)
        ((Elf64_Sym *)table.symbols)[find_index(&table, names[i])].st_value = 0;
    mprotect(first_page, size, PROT_READ);
}
