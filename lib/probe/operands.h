/* Parses operands in assembler syntax, which is how a USDT note says where its arguments are. */
#pragma once

#include "lib/probe/site.h"

struct probe_symbols {
    /* Returns false if the file has no such symbol, or several. */
    bool (*find)(void *context, const char *name, uint64_t *address);
    void *context;
    /* Of the probed instruction, as the file has it. */
    uint64_t site_address;
};

/*
 * Returns how many it has filled. One that cannot be read, such as a floating-point register, keeps
 * its place. Each architecture's folder implements this.
 */
uint32_t probe_operands_parse(const char *text, const struct probe_symbols *symbols,
                              struct probe_fetch fetches[PROBE_ARGUMENT_LIMIT]);
