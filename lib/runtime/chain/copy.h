/* Takes apart what a host has copied for a walker (walk.h). Only a runtime's reader uses it. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/runtime/chain/walk.h"

struct chain_pieces {
    uint64_t words[CHAIN_WORD_COUNT];
    struct cursor pieces[CHAIN_PIECE_COUNT];
};

/* The result borrows the bytes. A piece that is not all there is empty. */
static inline struct chain_pieces chain_pieces_of(struct cursor bytes)
{
    struct chain_header header = cursor_value(&bytes, struct chain_header);
    struct chain_pieces result = {0};

    memcpy(result.words, header.words, sizeof(result.words));
    for (size_t i = 0; i < CHAIN_PIECE_COUNT && header.sizes[i] <= bytes.left; i++)
        result.pieces[i] = cursor_split(&bytes, header.sizes[i]);
    return result;
}

/* Appends a piece as far as its first zero byte. */
static inline void chain_append_text(struct buffer *text, struct cursor piece)
{
    if (piece.left > 0)
        buffer_append(text, piece.next, strnlen((const char *)piece.next, piece.left));
}
