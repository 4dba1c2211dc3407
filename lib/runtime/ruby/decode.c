#include "lib/runtime/ruby/decode.h"

#include "lib/runtime/chain/copy.h"
#include "lib/runtime/ruby/state.h"

/* As Ruby 3.4 writes them: "Cart#total", "Cart.build" and "block in Cart#total". */
static void decode_name(const struct chain_pieces *copy, struct buffer *name)
{
    struct cursor klass = copy->pieces[RUBY_PIECE_CLASS];

    for (size_t i = 0; i < RUBY_LITERAL_COUNT; i++) {
        if (copy->words[RUBY_WORD_LITERAL] >> i & 1)
            buffer_append_text(name, (const char *[]){RUBY_LITERALS}[i]);
    }
    chain_append_text(name, copy->pieces[RUBY_PIECE_LABEL]);

    /* The name of a class within an anonymous one begins with that one's address. */
    if (klass.left > 0 && klass.next[0] != '#' && copy->pieces[RUBY_PIECE_METHOD].left > 0) {
        chain_append_text(name, klass);
        buffer_append_text(name, copy->words[RUBY_WORD_IS_SINGLETON] ? "." : "#");
    }
    chain_append_text(name, copy->pieces[RUBY_PIECE_METHOD]);
}

/* Entries are numbered from 1. */
static void add_line(struct runtime_function *function, struct cursor entries, uint64_t position,
                     uint64_t number)
{
    /* An index can claim far more changes of line than there are entries. */
    if (function->lines.count > entries.left / sizeof(struct ruby_line_entry))
        return;

    struct cursor rest = cursor_at(entries, (number - 1) * sizeof(struct ruby_line_entry));
    int32_t line = cursor_value(&rest, struct ruby_line_entry).line;

    runtime_function_add_line(function,
                              (struct runtime_line){(int32_t)position, (uint32_t)MAXIMUM(line, 0)});
}

static void decode_lines(struct cursor entries, struct cursor index,
                         struct runtime_function *function)
{
    uint64_t position = 0;

    if (entries.left == sizeof(struct ruby_line_entry)) {
        add_line(function, entries, 0, 1);
        return;
    }

    while (position < RUBY_SPELLED_WORDS && index.left > 0) {
        uint64_t numbers = cursor_u64(&index);

        for (int i = 0; i < RUBY_SPELLED_IN_WORD; i++, numbers >>= RUBY_SPELLED_BITS)
            add_line(function, entries, position++, numbers & ((1U << RUBY_SPELLED_BITS) - 1));
    }
    while (index.left >= sizeof(struct ruby_index_block)) {
        struct ruby_index_block block = cursor_value(&index, struct ruby_index_block);

        for (uint64_t i = 0, number = block.rank; i < RUBY_BLOCK_WORDS; i++, position++) {
            if (block.bits[i / 64] >> i % 64 & 1)
                add_line(function, entries, position, ++number);
        }
    }
}

void ruby_decode(struct cursor bytes, struct runtime_function *function)
{
    struct chain_pieces copy = chain_pieces_of(bytes);

    decode_name(&copy, &function->name);
    chain_append_text(&function->file, copy.pieces[RUBY_PIECE_PATH]);
    function->first_line = (uint32_t)MAXIMUM((int32_t)copy.words[RUBY_WORD_FIRST_LINE], 0);
    decode_lines(copy.pieces[RUBY_PIECE_LINES], copy.pieces[RUBY_PIECE_INDEX], function);
    runtime_function_add_line(function, (struct runtime_line){RUNTIME_POSITION_UNKNOWN});
}
