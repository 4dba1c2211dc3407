/* The tokenizer for probe definitions. A function that returns false or NULL has set `mistake`. */
#pragma once

#include "lib/probe/mistake.h"

struct probe_scanner {
    const char *text;
    size_t at;
    struct probe_mistake *mistake;
};

#define scanner_fail(scanner, at, ...) probe_mistake_set((scanner)->mistake, at, __VA_ARGS__)

/* Steps over spaces, and returns where the next word begins. */
size_t scanner_skip(struct probe_scanner *scanner);

/* Steps over the symbol if it comes next. Its absence is no mistake. */
bool scanner_accept(struct probe_scanner *scanner, const char *symbol);

/* Letters, digits and '_', of which there may be none. */
bool scanner_word(struct probe_scanner *scanner, char word[PROBE_NAME_SIZE]);

/* What is in quotes, or else what comes before any of `stops`. The caller frees it. */
char *scanner_value(struct probe_scanner *scanner, const char *stops, const char *what);

/* The same for a function, whose own name may have brackets and spaces. */
char *scanner_function(struct probe_scanner *scanner);
