#include "lib/object/symbols.h"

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

bool symbol_section_get(const struct symbol_section *section, uint32_t number,
                        struct symbol *symbol)
{
    GElf_Sym entry;

    if (!gelf_getsym(section->entries, (int)(number - section->begin), &entry) ||
        entry.st_name == 0 || entry.st_name >= section->names.left || entry.st_size > UINT32_MAX ||
        !is_code(section->object, &entry))
        return false;

    *symbol = (struct symbol){
        .address = entry.st_value,
        .name = (const char *)section->names.next + entry.st_name,
        .size = (uint32_t)entry.st_size,
        .rank = rank_of(&entry),
    };
    return true;
}

static void add_section(struct symbol_sections *sections, const struct object *object,
                        Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *entries = elf_getdata(section, NULL);
    const Elf_Data *names = elf_getdata(elf_getscn(object->elf, header->sh_link), NULL);

    if (!entries || !names || !names->d_buf || names->d_type != ELF_T_BYTE || names->d_size == 0 ||
        ((const char *)names->d_buf)[names->d_size - 1] != '\0')
        return;

    uint32_t begin = sections->count > 0 ? sections->items[sections->count - 1].end : 0;
    size_t count = entries->d_size / gelf_fsize(object->elf, ELF_T_SYM, 1, EV_CURRENT);
    uint32_t end = (uint32_t)MINIMUM(begin + count, (size_t)SYMBOL_LIMIT);
    vector_push(sections,
                (struct symbol_section){object, entries, cursor_over(names->d_buf, names->d_size),
                                        begin, end});
}

static uint64_t count_globals(const GElf_Shdr *table)
{
    uint64_t count = table->sh_size / MAXIMUM(table->sh_entsize, 1UL);

    return count - MINIMUM(count, (uint64_t)table->sh_info);
}

/* A full table repeats the exports, unless it has been pruned or adds versions to their names. */
static bool needs_exports(const struct object *object)
{
    GElf_Shdr full;
    GElf_Shdr other;

    return !object_find_section(object, ".symtab", &full) || full.sh_type != SHT_SYMTAB ||
           !object_find_section(object, ".dynsym", &other) ||
           count_globals(&full) < count_globals(&other) ||
           object_find_section(object, ".gnu.version_d", &other);
}

bool symbol_sections_add(struct symbol_sections *sections, const struct object *object)
{
    bool has_full_table = false;
    bool takes_exports = needs_exports(object);
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_type == SHT_SYMTAB || (header.sh_type == SHT_DYNSYM && takes_exports))
            add_section(sections, object, section, &header);
        has_full_table |= header.sh_type == SHT_SYMTAB;
    }
    return has_full_table;
}

bool symbol_list_add(struct symbol_list *list, const struct object *object)
{
    AUTO_VECTOR struct symbol_sections sections = {0};
    bool has_full_table = symbol_sections_add(&sections, object);
    struct symbol symbol;

    vector_for_each(&sections, section) {
        for (uint32_t number = section->begin; number < section->end; number++) {
            if (symbol_section_get(section, number, &symbol))
                vector_push(list, symbol);
        }
    }
    return has_full_table;
}

uint64_t symbols_find_start(const struct object *object, uint64_t address)
{
    AUTO_VECTOR struct symbol_list list = {0};

    symbol_list_add(&list, object);
    vector_for_each(&list, symbol) {
        if (address - symbol->address < symbol->size)
            return symbol->address;
    }
    return 0;
}

/* The GNU hashes of the exports from the one at `*first` on. Empty if there are none. */
static struct cursor read_hashes(const struct object *object, uint32_t *first)
{
    struct cursor table = object_section_bytes(object, ".gnu.hash", NULL);
    uint32_t bucket_count = cursor_u32(&table);

    *first = cursor_u32(&table);
    uint32_t filter_words = cursor_u32(&table);
    cursor_u32(&table);
    cursor_take_array(&table, filter_words, sizeof(uint64_t));
    cursor_take_array(&table, bucket_count, sizeof(uint32_t));
    return table.failed || !object_is_native(object) ? cursor_over(NULL, 0) : table;
}

/* The hashes spare reading every name, which is megabytes in a large library. */
static void find_in_section(const struct object *object, Elf_Scn *section, const GElf_Shdr *header,
                            const char *name, struct symbol *found)
{
    Elf_Data *entries = elf_getdata(section, NULL);
    uint32_t first = 0;
    struct cursor hashes =
        header->sh_type == SHT_DYNSYM ? read_hashes(object, &first) : cursor_over(NULL, 0);
    uint32_t hash = (uint32_t)elf_gnu_hash(name);
    GElf_Sym entry;

    for (uint32_t i = hashes.left > 0 ? first : 0; i < SYMBOL_LIMIT; i++) {
        if (hashes.left > 0 && (cursor_u32(&hashes) ^ hash) > 1)
            continue;
        if (!gelf_getsym(entries, (int)i, &entry))
            return;

        const char *text = entry.st_shndx == SHN_UNDEF
                               ? NULL
                               : elf_strptr(object->elf, header->sh_link, entry.st_name);
        if (text && strcmp(text, name) == 0)
            *found = (struct symbol){entry.st_value, name, (uint32_t)entry.st_size};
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
    for (size_t i = 0; section && i < count; i++)
        find_in_section(object, section, &header, names[i], &found[i]);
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
