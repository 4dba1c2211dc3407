#include "lib/object/symbol_index.h"

#define NUMBER_BITS 24
#define NUMBER_MASK ((1ULL << NUMBER_BITS) - 1)
#define ADDRESS_SPAN (1ULL << (64 - NUMBER_BITS))

/* In place of a number. It keeps a bare label such as _init from claiming later sections. */
#define SECTION_END NUMBER_MASK

_Static_assert(SYMBOL_LIMIT < SECTION_END, "every symbol needs a number");

/* How many symbols may start inside a function before the search gives up on finding it. */
#define NESTING_LIMIT 16

#define DIGIT_BITS 10
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)

static void add_key(struct symbol_index *index, uint64_t address, uint64_t number)
{
    if (address - index->base < ADDRESS_SPAN)
        vector_push(&index->keys, (address - index->base) << NUMBER_BITS | number);
}

bool symbol_index_add(struct symbol_index *index, const struct object *object)
{
    size_t known = index->sections.count;
    bool has_full_table = symbol_sections_add(&index->sections, object);
    struct symbol symbol;
    GElf_Shdr header;

    for (size_t i = known; i < index->sections.count; i++) {
        const struct symbol_section *section = &index->sections.items[i];

        for (uint32_t number = section->begin; number < section->end; number++) {
            if (symbol_section_get(section, number, &symbol))
                add_key(index, symbol.address, number);
        }
    }

    for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            add_key(index, header.sh_addr + header.sh_size, SECTION_END);
    }
    return has_full_table;
}

/* A radix sort by address, since qsort would be most of the time that a large library takes. */
void symbol_index_sort(struct symbol_index *index)
{
    AUTO_FREE uint64_t *spare = memory_resize(NULL, index->keys.count, sizeof(*spare));
    uint64_t varying = 0;

    index->keys.items = memory_resize(index->keys.items, index->keys.count, sizeof(*spare));
    index->keys.capacity = index->keys.count;
    vector_for_each(&index->keys, key)
        varying |= *key ^ index->keys.items[0];

    for (unsigned shift = NUMBER_BITS; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        size_t places[DIGIT_MASK + 2] = {0};
        uint64_t *sorted = spare;

        vector_for_each(&index->keys, key)
            places[(*key >> shift & DIGIT_MASK) + 1]++;
        for (size_t digit = 0; digit < DIGIT_MASK; digit++)
            places[digit + 1] += places[digit];
        vector_for_each(&index->keys, key)
            sorted[places[*key >> shift & DIGIT_MASK]++] = *key;

        spare = index->keys.items;
        index->keys.items = sorted;
    }
}

void symbol_index_deinit(struct symbol_index *index)
{
    vector_deinit(&index->sections);
    vector_deinit(&index->keys);
}

/* Has no name for the end of a section. */
static struct symbol read_symbol(const struct symbol_index *index, uint64_t key)
{
    uint32_t number = key & NUMBER_MASK;
    size_t place = vector_partition_point(&index->sections, section, section->end <= number);
    struct symbol symbol;

    if (place == index->sections.count ||
        !symbol_section_get(&index->sections.items[place], number, &symbol))
        return (struct symbol){0};
    return symbol;
}

/* Of two names for one function, prefers the one that a programmer would have written. */
static bool is_better(const struct symbol *candidate, const struct symbol *best)
{
    if (!candidate->name || !best->name)
        return candidate->name;
    if ((candidate->size == 0) != (best->size == 0))
        return best->size == 0;
    if (candidate->rank != best->rank)
        return candidate->rank < best->rank;

    int order = COMPARE(strspn(candidate->name, "_"), strspn(best->name, "_"));
    if (order == 0)
        order = COMPARE(strlen(candidate->name), strlen(best->name));
    return (order ? order : strcmp(candidate->name, best->name)) < 0;
}

/* Thousands may share an address, so the best is chosen once and takes the place of them all. */
static struct symbol choose_symbol(const struct symbol_index *index, uint64_t *first,
                                   uint64_t *last)
{
    struct symbol best = read_symbol(index, *first);
    if (*first == *last && best.name)
        return best;

    for (const uint64_t *key = first + 1; key <= last; key++) {
        struct symbol candidate = read_symbol(index, *key);

        if (is_better(&candidate, &best)) {
            best = candidate;
            *first = *key;
        }
    }
    for (uint64_t *key = first + 1; key <= last; key++)
        *key = *first;
    return best;
}

struct symbol symbol_index_find(struct symbol_index *index, uint64_t address)
{
    uint64_t distance = address - index->base;
    size_t after = vector_partition_point(&index->keys, key, *key >> NUMBER_BITS <= distance);
    struct symbol nearest = {0};

    for (int back = 0; distance < ADDRESS_SPAN && after > 0 && back < NESTING_LIMIT; back++) {
        uint64_t *last = &index->keys.items[after - 1];

        after = vector_partition_point(&index->keys, key, *key < (*last & ~NUMBER_MASK));
        struct symbol symbol = choose_symbol(index, &index->keys.items[after], last);
        if (address - symbol.address < symbol.size)
            return symbol;
        if (back == 0 && symbol.size == 0 && symbol.name && *symbol.name)
            nearest = symbol;
    }
    return nearest;
}
