/* The state of a walk of PHP frames. Plain data, for BPF and the host. */
#pragma once

#include "lib/runtime/chain/walk.h"
#include "lib/runtime/php/layout.h"

/* How many generators in a row may be yielding from one another. */
#define PHP_DELEGATOR_LIMIT 128

/* The `detail` of facts, where it has a place, and of a process, where it has an address. */
struct __attribute__((may_alias)) php_process {
    uint64_t globals;
    struct php_layout layout;
};

/* What is copied for a function. */
enum php_piece {
    PHP_PIECE_NAME,
    PHP_PIECE_CLASS,
    PHP_PIECE_FILE,
    PHP_PIECE_COUNT,
};

enum php_word {
    PHP_WORD_FIRST_LINE,
    PHP_WORD_LAST_LINE,
    PHP_WORD_KIND,
    PHP_WORD_COUNT,
};

enum php_kind {
    PHP_NAMED,
    PHP_MAIN,
    PHP_INCLUDED,
    PHP_EVALUATED,
};

struct php_walk {
    /* A position is a line. */
    struct chain_walk chain;

    uint64_t next_frame;
    /* No frame has been read yet. */
    bool is_at_leaf;

    /* The generator whose frame was added last. */
    uint64_t generator;
    /* The next generator to list, and the frames of those that have been, outermost first. */
    uint64_t delegator;
    uint64_t delegator_count;
    uint64_t delegators[PHP_DELEGATOR_LIMIT];

    /* The frame that is being added. */
    struct php_frame frame;
    union php_function function;
    uint64_t words[PHP_WORD_COUNT];
    struct chain_bytes texts[PHP_PIECE_COUNT];
    struct php_string string;
};

static inline const struct php_process *php_process_of(const struct php_walk *walk)
{
    return (const struct php_process *)walk->chain.detail;
}
