#include "lib/object/symbols.h"

#define SYMBOL_LIMIT (8U << 20)

/* How many symbols may start inside a function before the search gives up on finding it. */
#define NESTING_LIMIT 16

static bool is_code(const struct object *object, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    GElf_Shdr section;

    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
        return false;
    if (type == STT_FUNC || type == STT_GNU_IFUNC)
        return true;

    /* Assembly often leaves a function's type unstated. */
    return type == STT_NOTYPE &&
           gelf_getshdr(elf_getscn(object->elf, symbol->st_shndx), &section) &&
           (section.sh_flags & SHF_EXECINSTR) &&
           symbol->st_value < section.sh_addr + section.sh_size;
}

static uint32_t rank_of(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);

    if (type != STT_FUNC)
        return type == STT_GNU_IFUNC ? SYMBOL_INDIRECT : SYMBOL_UNTYPED;
    return GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? SYMBOL_LOCAL : SYMBOL_EXPORTED;
}

static void add_section(struct symbol_table *table, const struct object *object, Elf_Scn *section,
                        const GElf_Shdr *header)
{
    Elf_Data *entries = elf_getdata(section, NULL);
    const Elf_Data *names = elf_getdata(elf_getscn(object->elf, header->sh_link), NULL);
    GElf_Sym entry;

    if (!entries || !names || !names->d_buf || names->d_size == 0 ||
        ((const char *)names->d_buf)[names->d_size - 1] != '\0')
        return;

    for (int i = 0; table->count < SYMBOL_LIMIT && gelf_getsym(entries, i, &entry); i++) {
        if (entry.st_name == 0 || entry.st_name >= names->d_size || entry.st_size > UINT32_MAX ||
            !is_code(object, &entry))
            continue;

        struct symbol symbol = {
            .address = entry.st_value,
            .name = (const char *)names->d_buf + entry.st_name,
            .size = (uint32_t)entry.st_size,
            .rank = rank_of(&entry),
        };
        vector_push(table, symbol);
    }
}

/* Keeps a bare label such as _init from claiming the sections after its own. */
static void add_section_end(struct symbol_table *table, const GElf_Shdr *header)
{
    struct symbol end = {
        .address = header->sh_addr + header->sh_size, .name = "", .rank = UINT32_MAX};

    vector_push(table, end);
}

bool symbol_table_add_object(struct symbol_table *table, const struct object *object)
{
    bool has_full_table = false;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
            add_section(table, object, section, &header);
        if (header.sh_flags & SHF_EXECINSTR)
            add_section_end(table, &header);
        has_full_table |= header.sh_type == SHT_SYMTAB;
    }
    return has_full_table;
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(((const struct symbol *)left)->address, ((const struct symbol *)right)->address);
}

/* Of two names for one function, prefers the one that a programmer would have written. */
static bool is_better(const struct symbol *candidate, const struct symbol *best)
{
    if ((candidate->size == 0) != (best->size == 0))
        return best->size == 0;
    if (candidate->rank != best->rank)
        return candidate->rank < best->rank;

    int order = COMPARE(strspn(candidate->name, "_"), strspn(best->name, "_"));
    if (order == 0)
        order = COMPARE(strlen(candidate->name), strlen(best->name));
    return (order ? order : strcmp(candidate->name, best->name)) < 0;
}

void symbol_table_sort(struct symbol_table *table)
{
    size_t kept = 0;

    vector_sort(table, compare_addresses);
    vector_for_each(table, symbol) {
        if (kept == 0 || table->items[kept - 1].address != symbol->address)
            table->items[kept++] = *symbol;
        else if (is_better(symbol, &table->items[kept - 1]))
            table->items[kept - 1] = *symbol;
    }

    table->count = kept;
    table->capacity = kept;
    table->items = memory_resize(table->items, kept, sizeof(*table->items));
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    size_t after = vector_partition_point(table, symbol, symbol->address <= address);

    for (size_t back = 1; back <= after && back <= NESTING_LIMIT; back++) {
        const struct symbol *symbol = &table->items[after - back];

        if (address - symbol->address < symbol->size)
            return symbol;
    }

    const struct symbol *nearest = after > 0 ? &table->items[after - 1] : NULL;
    return nearest && nearest->size == 0 && *nearest->name ? nearest : NULL;
}

uint64_t symbols_find_start(const struct object *object, uint64_t address)
{
    AUTO_VECTOR struct symbol_table table = {0};

    symbol_table_add_object(&table, object);
    vector_for_each(&table, symbol) {
        if (address - symbol->address < symbol->size)
            return symbol->address;
    }
    return 0;
}

static void find_in_section(const struct object *object, Elf_Scn *section, const GElf_Shdr *header,
                            const char *const *names, size_t count, struct symbol *found)
{
    Elf_Data *entries = elf_getdata(section, NULL);
    GElf_Sym entry;

    for (int i = 0; i < (int)SYMBOL_LIMIT && gelf_getsym(entries, i, &entry); i++) {
        const char *name = entry.st_shndx == SHN_UNDEF
                               ? NULL
                               : elf_strptr(object->elf, header->sh_link, entry.st_name);

        for (size_t wanted = 0; name && wanted < count; wanted++) {
            if (strcmp(name, names[wanted]) == 0)
                found[wanted] =
                    (struct symbol){entry.st_value, names[wanted], (uint32_t)entry.st_size};
        }
    }
}

void symbols_find_by_name(const struct object *object, const char *const *names, size_t count,
                          struct symbol *found)
{
    GElf_Shdr header;

    /* The exports are far fewer, and only a static program has none. */
    Elf_Scn *section = object_find_section(object, ".dynsym", &header);
    if (!section || header.sh_size <= header.sh_entsize)
        section = object_find_section(object, ".symtab", &header);
    if (section)
        find_in_section(object, section, &header, names, count, found);
}

bool symbols_find_only(const struct object *object, const char *name, uint64_t *address)
{
    GElf_Shdr header;
    Elf_Scn *section = object_find_section(object, ".symtab", &header);
    size_t count = 0;
    GElf_Sym entry;

    if (!section)
        section = object_find_section(object, ".dynsym", &header);

    Elf_Data *entries = section ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; i < (int)SYMBOL_LIMIT && gelf_getsym(entries, i, &entry); i++) {
        const char *found = elf_strptr(object->elf, header.sh_link, entry.st_name);

        if (found && entry.st_shndx != SHN_UNDEF && strcmp(found, name) == 0) {
            *address = entry.st_value;
            count++;
        }
    }
    return count == 1;
}
