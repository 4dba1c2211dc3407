/*
 * Finds what to copy for the frame that the walker has just added: its label, its class's name, its
 * path and its lines. Compiled for BPF and for the host.
 */
#pragma once

#include "lib/runtime/ruby/walker.h"

UNWIND_INLINE uint64_t ruby_measure_index(uint64_t words)
{
    if (words < RUBY_SPELLED_WORDS)
        return (words + RUBY_SPELLED_IN_WORD - 1) / RUBY_SPELLED_IN_WORD * sizeof(uint64_t);

    uint64_t blocks = (words - RUBY_SPELLED_WORDS + RUBY_BLOCK_WORDS - 1) / RUBY_BLOCK_WORDS;
    return RUBY_SPELLED_WORDS / RUBY_SPELLED_IN_WORD * sizeof(uint64_t) +
           blocks * sizeof(struct ruby_index_block);
}

UNWIND_INLINE void ruby_describe_code(struct ruby_walk *walk)
{
    struct chain_walk *chain = &walk->chain;
    const struct ruby_lines *lines = &walk->lines;
    uint64_t *words = chain->copy.header.words;

    words[RUBY_WORD_FIRST_LINE] =
        (uint64_t)((int32_t)walk->body.first_line >> (ruby_process_of(walk)->layout.version == 31));
    chain_copy_text(chain, RUBY_PIECE_PATH, &walk->path);
    chain_copy_piece(chain, RUBY_PIECE_LINES, lines->entries,
                     lines->count * sizeof(struct ruby_line_entry));
    chain_copy_piece(chain, RUBY_PIECE_INDEX, lines->index,
                     lines->index ? ruby_measure_index(walk->body.size) : 0);
}

UNWIND_INLINE void ruby_describe_label(struct ruby_walk *walk)
{
    struct chain_walk *chain = &walk->chain;

    if (!walk->klass) {
        chain->copy.header.words[RUBY_WORD_LITERAL] = walk->literal;
        if (!walk->literal)
            chain_copy_text(chain, RUBY_PIECE_LABEL, &walk->label);
        return;
    }

    chain->has_missed |= !ruby_find_id(walk, walk->definition.id);
    chain_copy_text(chain, RUBY_PIECE_METHOD, &walk->text);
    if (ruby_is_c_function(walk) || (walk->flags & RUBY_FRAME_IS_BLOCK_METHOD))
        return;

    /* The label ends with its base. */
    ruby_find_string(walk, walk->body.base_label);
    if (walk->text.size < walk->label.size) {
        walk->label.size -= walk->text.size;
        chain_copy_text(chain, RUBY_PIECE_LABEL, &walk->label);
    }
}

UNWIND_INLINE void ruby_describe(struct chain_walk *chain)
{
    struct ruby_walk *walk = (struct ruby_walk *)chain;

    ruby_describe_label(walk);
    if (!ruby_is_c_function(walk))
        ruby_describe_code(walk);
    if (walk->klass) {
        chain_copy_text(chain, RUBY_PIECE_CLASS, &walk->naming.text);
        chain->copy.header.words[RUBY_WORD_IS_SINGLETON] = walk->naming.is_singleton;
    }
}
