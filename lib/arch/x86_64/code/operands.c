/* A list looks like "-4@%edi 8@16(%rsp,%rax,8)". */
#include "lib/probe/operands.h"

#include <ctype.h>

#include "lib/arch/x86_64/code/registers.h"
#include "lib/probe/parameters.h"

/* An absent one is no failure. */
static bool parse_register(const char *text, uint16_t *offset)
{
    *offset = text && *text == '%' ? x86_register_offset(text + 1) : PROBE_NO_WORD;
    return *offset != PROBE_NO_WORD || !text || !*text;
}

/* A sum of numbers and at most one symbol, such as 8+table or table-4. */
static bool parse_sum(const char *text, const struct probe_symbols *symbols, uint64_t *sum,
                      bool *has_symbol)
{
    while (*text) {
        bool is_negative = *text == '-';
        uint64_t term;
        char *end;

        text += is_negative || *text == '+';
        size_t length = strcspn(text, "+-");
        AUTO_FREE char *word = memory_format("%.*s", (int)length, text);

        if (isdigit((unsigned char)*word)) {
            term = strtoull(word, &end, 0);
            if (*end)
                return false;
        } else if (is_negative || *has_symbol || !symbols->find(symbols->context, word, &term)) {
            return false;
        } else {
            *has_symbol = true;
        }
        *sum += is_negative ? -term : term;
        text += length;
    }
    return true;
}

/* "DISPLACEMENT(BASE,INDEX,SCALE)", of which any may be left out. */
static bool parse_memory(char *text, const struct probe_symbols *symbols,
                         struct probe_operand *operand)
{
    const char *displacement = strsep(&text, "(");
    char *inside = strsep(&text, ")");
    const char *base = strsep(&inside, ",");
    const char *index = strsep(&inside, ",");
    long scale = inside ? strtol(inside, NULL, 10) : 1;
    bool has_symbol = false;
    uint64_t sum = 0;

    if (!parse_sum(displacement, symbols, &sum, &has_symbol) || (base && (!text || *text)) ||
        !parse_register(base, &operand->base) || !parse_register(index, &operand->index) ||
        scale < 1 || scale > 8 || (scale & (scale - 1)))
        return false;

    bool is_relative = operand->base == REGISTER(rip);
    operand->is_memory = true;
    operand->scale = (uint8_t)__builtin_ctzl((unsigned long)scale);
    operand->displacement = (int64_t)(is_relative ? sum - symbols->site_address : sum);
    return has_symbol || !is_relative;
}

static bool parse_operand(char *text, const struct probe_symbols *symbols,
                          struct probe_operand *operand)
{
    bool has_symbol = false;
    uint64_t constant = 0;

    if (*text == '%')
        return parse_register(text, &operand->base);
    if (*text != '$')
        return *text && parse_memory(text, symbols, operand);

    bool is_valid = text[1] && parse_sum(text + 1, symbols, &constant, &has_symbol);
    operand->displacement = (int64_t)constant;
    return is_valid;
}

/* The size is negative for a signed number, and is followed by an f for a floating-point one. */
static struct probe_fetch parse_argument(char *text, const struct probe_symbols *symbols)
{
    char *at = strchr(text, '@');
    char *end = NULL;
    long size = at ? strtol(text, &end, 10) : (long)sizeof(uint64_t);
    bool is_valid = end == at && size >= -8 && size <= 8 && __builtin_popcountl(labs(size)) == 1;
    if (!is_valid)
        return (struct probe_fetch){0};

    struct probe_fetch fetch = probe_fetch_at(PROBE_NO_WORD, (size_t)labs(size), size < 0);
    return parse_operand(at ? at + 1 : text, symbols, &fetch.operand) ? fetch
                                                                      : (struct probe_fetch){0};
}

uint32_t probe_operands_parse(const char *text, const struct probe_symbols *symbols,
                              struct probe_fetch fetches[PROBE_ARGUMENT_LIMIT])
{
    AUTO_FREE char *copy = memory_copy_string(text);
    uint32_t count = 0;

    for (char *rest = copy, *word; count < PROBE_ARGUMENT_LIMIT && (word = strsep(&rest, " "));) {
        if (*word)
            fetches[count++] = parse_argument(word, symbols);
    }
    return count;
}
