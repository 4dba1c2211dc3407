/*
 * Reads the arguments that a probe site asks for (lib/probe/site.h). Throughout, `words` is the
 * address of the BPF program's context, as a number.
 */
#pragma once

#include "bpf/capture/capture.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PROBE_SITE_LIMIT);
    __type(key, uint32_t);
    __type(value, struct probe_site);
} probe_sites SEC(".maps");

static __always_inline uint64_t context_word(uint64_t words, uint32_t offset)
{
    uint64_t word = 0;

    if (offset != PROBE_NO_WORD)
        bpf_probe_read_kernel(&word, sizeof(word), (void *)(words + offset));
    return word;
}

static __noinline uint64_t operand_sum(uint64_t words, const struct probe_operand *operand)
{
    return context_word(words, operand->base) + operand->displacement +
           (context_word(words, operand->index) << (operand->scale & 3));
}

/* Only user code has operands in memory. */
static __noinline bool read_operand(uint64_t words, const struct probe_operand *operand,
                                    uint64_t *value)
{
    uint64_t sum = operand_sum(words, operand);
    uint64_t size = at_most(operand->size, sizeof(*value));
    uint64_t unused_bits = (64 - 8 * size) & 63;

    *value = sum;
    if (operand->is_memory && bpf_probe_read_user(value, size, (void *)sum))
        return false;

    *value <<= unused_bits;
    *value = operand->is_signed ? (int64_t)*value >> unused_bits : *value >> unused_bits;
    return true;
}

/* Returns its size with the terminator, or 0. One past the limit shows that there was more. */
static __always_inline uint64_t read_string(uint64_t words, const struct probe_fetch *fetch,
                                            uint64_t address, bool is_user, char *text)
{
    uint64_t length = PROBE_STRING_LIMIT + 1;

    if (fetch->form == PROBE_FORM_COUNTED_STRING) {
        length = at_most(context_word(words, fetch->extent), PROBE_STRING_LIMIT + 1);
        text[length] = '\0';
        return bpf_probe_read_user(text, length, (void *)address) ? 0 : length + 1;
    }

    if (fetch->form == PROBE_FORM_ARRAY) {
        length = fetch->extent;
        address += words;
    } else if (fetch->form == PROBE_FORM_LOCATED_STRING) {
        length = (uint16_t)(address >> 16);
        address = words + fetch->extent + (uint16_t)address;
    }

    /* The kernel's functions take both kinds of address, but a process may show only its own. */
    length = at_most(length, PROBE_STRING_LIMIT + 1) + 1;
    long size = is_user || (int64_t)address >= 0
                    ? bpf_probe_read_user_str(text, length, (void *)address)
                    : bpf_probe_read_kernel_str(text, length, (void *)address);
    return size > 0 ? size : 0;
}

/* Global, so that the verifier checks it once. Appends an argument to the context's hit. */
__noinline int read_argument(uint64_t words, uint32_t context, uint32_t index)
{
    struct probe_scratch *scratch = probe_scratch(context);
    const struct probe_site *site =
        scratch ? bpf_map_lookup_elem(&probe_sites, &scratch->hit.site) : NULL;
    if (!scratch || !site)
        return 0;

    const struct probe_fetch *fetch = &site->arguments[at_most(index, PROBE_ARGUMENT_LIMIT - 1)];
    char *data = scratch->data + at_most(scratch->hit.size, PROBE_DATA_LIMIT - PROBE_VALUE_LIMIT);
    uint64_t value = 0;
    uint64_t size = 0;

    if (fetch->form != PROBE_FORM_UNREADABLE && read_operand(words, &fetch->operand, &value)) {
        __builtin_memcpy(data, &value, sizeof(value));
        size = fetch->form < PROBE_FORM_STRING
                   ? sizeof(value)
                   : read_string(words, fetch, value, site->is_user, data);
    }

    scratch->hit.sizes[at_most(index, PROBE_ARGUMENT_LIMIT - 1)] = size;
    scratch->hit.size += (size + 7) & ~7ULL;
    return 0;
}

static __always_inline void touch(uint64_t address)
{
    char byte;

    bpf_copy_from_user(&byte, 1, (void *)address);
}

/*
 * A constant may lie in a page that the process has not used yet, which only a program that can
 * sleep may bring in. Global for the same reason.
 */
__noinline int touch_argument(uint64_t words, uint32_t site_index, uint32_t index)
{
    const struct probe_site *site = bpf_map_lookup_elem(&probe_sites, &site_index);
    char text[PROBE_VALUE_LIMIT];
    uint64_t value = 0;
    if (!site)
        return 0;

    const struct probe_fetch *fetch = &site->arguments[at_most(index, PROBE_ARGUMENT_LIMIT - 1)];
    if (fetch->operand.is_memory && !read_operand(words, &fetch->operand, &value))
        touch(operand_sum(words, &fetch->operand));
    if (fetch->form < PROBE_FORM_STRING || !read_operand(words, &fetch->operand, &value) ||
        !value || read_string(words, fetch, value, true, text))
        return 0;

    touch(value);
    if (!read_string(words, fetch, value, true, text))
        touch(value + PROBE_STRING_LIMIT);
    return 0;
}

static __always_inline uint64_t read_weight(uint64_t words, const struct probe_site *site)
{
    uint64_t value = 0;
    if (site->weight >= PROBE_ARGUMENT_LIMIT)
        return site->weight == PROBE_WEIGHS_ONE;

    const struct probe_fetch *fetch =
        &site->arguments[at_most(site->weight, PROBE_ARGUMENT_LIMIT - 1)];
    bool is_read =
        fetch->form != PROBE_FORM_UNREADABLE && read_operand(words, &fetch->operand, &value);
    return is_read && (int64_t)value > 0 ? value : 0;
}
