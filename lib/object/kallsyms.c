#include "lib/object/kallsyms.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

/* The file gives no sizes. Past this distance, an address is in code that it does not list. */
#define FUNCTION_SIZE_LIMIT (128U << 10)

/* Ranks of the symbols that only end the one before them. */
#define RANK_BOUNDARY 9

static uint32_t rank_of(char type, const char *name)
{
    if (!strchr("tTwW", type) || strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0)
        return RANK_BOUNDARY;
    return text_ends_with(name, "_text_start") || text_ends_with(name, "_text_end");
}

/* "ADDRESS TYPE NAME", and for a module a tab and "[MODULE]". */
static void add_line(struct kallsyms *kallsyms, char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);

    if (address == 0 || strnlen(rest, 4) < 4)
        return;

    char *name = rest + 3;
    name[strcspn(name, "\t")] = '\0';
    if (strcmp(name, "_stext") == 0)
        kallsyms->text_begin = address;
    if (strcmp(name, "_etext") == 0)
        kallsyms->text_end = address;

    /* Each function may have a symbol on the padding before it, where nothing runs. */
    if (text_starts_with(name, "__pfx_") || kallsyms->symbols.count == SYMBOL_LIMIT)
        return;

    struct symbol symbol = {.address = address, .name = name, .rank = rank_of(rest[1], name)};
    vector_push(&kallsyms->symbols, symbol);
}

/* Moves the names out of the file's text, most of which is not worth keeping. */
static void keep_names(struct kallsyms *kallsyms)
{
    size_t size = 0;

    vector_for_each(&kallsyms->symbols, symbol)
        size += strlen(symbol->name) + 1;
    vector_reserve(&kallsyms->names, size);

    vector_for_each(&kallsyms->symbols, symbol) {
        const char *name = symbol->name;

        symbol->name = kallsyms->names.items + kallsyms->names.count;
        buffer_append_string(&kallsyms->names, name);
    }
}

int kallsyms_read(struct kallsyms *kallsyms, int descriptor)
{
    AUTO_BUFFER struct buffer text = {0};

    lseek(descriptor, 0, SEEK_SET);
    int error = file_read_all(descriptor, KALLSYMS_SIZE_LIMIT, &text);
    if (error)
        return error;

    kallsyms_deinit(kallsyms);
    for (char *rest = buffer_text(&text), *line; (line = strsep(&rest, "\n"));)
        add_line(kallsyms, line);

    symbol_table_sort(&kallsyms->symbols);
    keep_names(kallsyms);
    return 0;
}

void kallsyms_deinit(struct kallsyms *kallsyms)
{
    vector_deinit(&kallsyms->symbols);
    vector_deinit(&kallsyms->names);
    *kallsyms = (struct kallsyms){0};
}

bool kallsyms_is_core(const struct kallsyms *kallsyms, uint64_t address)
{
    return address >= kallsyms->text_begin && address < kallsyms->text_end;
}

const struct symbol *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(&kallsyms->symbols, address);

    if (!symbol || symbol->rank == RANK_BOUNDARY || address - symbol->address > FUNCTION_SIZE_LIMIT)
        return NULL;
    return symbol;
}
