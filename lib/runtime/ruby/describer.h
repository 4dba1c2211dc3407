/*
 * Finds what to copy for the frame that the walker has just added: its label, its class's name, its
 * path and its lines. Compiled for BPF and for the host.
 */
#pragma once

#include "lib/runtime/ruby/walker.h"

/* A class with more variables than this may go without its name, in 3.1 and 3.2. */
#define RUBY_VARIABLE_LIMIT 1024

/* Two hidden variables, which no program can set. */
#define RUBY_CLASS_PATH_NAME "__classpath__"
#define RUBY_ATTACHED_NAME "__attached__"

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

/* Call with the class as the object that was read last. */
UNWIND_INLINE void ruby_begin_search(struct ruby_walk *walk, uint64_t klass)
{
    struct chain_walk *chain = &walk->chain;
    struct ruby_search *search = &walk->search;

    search->klass = klass;
    if (ruby_process_of(walk)->layout.version == 32) {
        uint64_t machine = chain_read_word(chain, walk->context.thread + RUBY_THREAD_MACHINE);

        search->shapes = chain_read_word(chain, machine + RUBY_MACHINE_SHAPES);
        search->next = walk->object.flags >> RUBY_SHAPE_ID_SHIFT;
        return;
    }

    uint64_t extension = chain_read_word(chain, klass + RUBY_CLASS_EXTENSION);
    uint64_t table = chain_read_word(chain, extension + RUBY_EXTENSION_VARIABLES);
    search->table = (struct ruby_table){0};
    if (table)
        chain_read(chain, &search->table, sizeof(search->table), table + RUBY_TABLE_BOUNDS);
    search->next = search->table.first;
}

/* Puts the class's next variable in `search.entry`. Returns false if there are no more. */
UNWIND_INLINE bool ruby_next_variable(struct ruby_walk *walk)
{
    struct chain_walk *chain = &walk->chain;
    struct ruby_search *search = &walk->search;
    const struct ruby_shape *shape = &search->shape;

    if (ruby_process_of(walk)->layout.version == 31)
        return search->next < search->table.end &&
               chain_read(chain, &search->entry, sizeof(search->entry),
                          search->table.entries + search->next++ * sizeof(search->entry));

    /* Each shape adds something to its parent, and shape 0 is the root. */
    if (!search->next || !chain_read(chain, &search->shape, sizeof(*shape),
                                     search->shapes + search->next * sizeof(*shape)))
        return false;

    search->next = shape->parent;
    search->entry = (struct ruby_table_entry){UINT64_MAX};
    if (shape->type == RUBY_SHAPE_OF_VARIABLE) {
        uint64_t values = chain_read_word(chain, search->klass + RUBY_CLASS_VALUES);
        uint64_t value = chain_read_word(chain, values + (shape->next_index - 1ULL) * ARCH_WORD);

        search->entry = (struct ruby_table_entry){0, shape->id, value};
    }
    return true;
}

/* Whether `walk->text` has the length and the first word of a name. */
#define ruby_text_is(walk, name) \
    ((walk)->text.size == sizeof(name) - 1 && \
     chain_read_word(&(walk)->chain, (walk)->text.address) == ruby_first_word(name))

#define ruby_first_word(name) \
    ((uint64_t)(name)[0] | (uint64_t)(name)[1] << 8 | (uint64_t)(name)[2] << 16 | \
     (uint64_t)(name)[3] << 24 | (uint64_t)(name)[4] << 32 | (uint64_t)(name)[5] << 40 | \
     (uint64_t)(name)[6] << 48 | (uint64_t)(name)[7] << 56)

UNWIND_INLINE void ruby_copy_class_path(struct ruby_walk *walk, uint64_t path)
{
    ruby_find_string(walk, path);
    chain_copy_text(&walk->chain, RUBY_PIECE_CLASS, &walk->text);

    walk->named_class = walk->chain.has_missed ? 0 : walk->described_class;
    walk->class_name = walk->text;
    walk->is_named_singleton = walk->chain.copy.header.words[RUBY_WORD_IS_SINGLETON];
}

/* Looks at one variable. It may find the name, or set `klass` to the class that has the name. */
UNWIND_INLINE bool ruby_search_variable(struct ruby_walk *walk)
{
    const struct ruby_table_entry *entry = &walk->search.entry;
    bool is_singleton = walk->search.is_singleton;

    if (!ruby_next_variable(walk))
        return false;
    if (entry->hash == UINT64_MAX || (entry->id & RUBY_ID_SCOPE_MASK) ||
        !ruby_find_id(walk, entry->id))
        return true;

    if (is_singleton && ruby_text_is(walk, RUBY_ATTACHED_NAME)) {
        walk->klass = entry->value;
        walk->search.klass = 0;
        return true;
    }
    if (is_singleton || !ruby_text_is(walk, RUBY_CLASS_PATH_NAME))
        return true;

    ruby_copy_class_path(walk, entry->value);
    return false;
}

/* Takes one step from `klass` towards a name. Returns whether there is another. */
UNWIND_INLINE bool ruby_follow_class(struct ruby_walk *walk)
{
    struct chain_walk *chain = &walk->chain;
    const struct ruby_layout *layout = &ruby_process_of(walk)->layout;
    uint64_t *singleton = &chain->copy.header.words[RUBY_WORD_IS_SINGLETON];
    uint64_t flags = ruby_read_object(walk, walk->klass);
    uint64_t type = flags & RUBY_TYPE_MASK;

    /* It stands for a module among a class's ancestors. */
    if (type == RUBY_TYPE_INCLUDED) {
        walk->klass = walk->object.klass;
        return true;
    }

    bool is_singleton = type == RUBY_TYPE_CLASS && (flags & layout->singleton_flag);
    if ((type != RUBY_TYPE_CLASS && type != RUBY_TYPE_MODULE) || (is_singleton && *singleton))
        return false;

    *singleton |= is_singleton;
    walk->search.is_singleton = is_singleton;
    if (!layout->class_path)
        ruby_begin_search(walk, walk->klass);
    else if (is_singleton)
        walk->klass = chain_read_word(chain, walk->klass + layout->class_attached);
    else
        ruby_copy_class_path(walk, chain_read_word(chain, walk->klass + layout->class_path));
    return !layout->class_path || is_singleton;
}

UNWIND_INLINE bool ruby_describe(struct chain_walk *chain)
{
    struct ruby_walk *walk = (struct ruby_walk *)chain;

    if (chain->copy.round > RUBY_VARIABLE_LIMIT)
        return false;
    if (chain->copy.round > 0)
        return walk->search.klass ? ruby_search_variable(walk) : ruby_follow_class(walk);

    ruby_describe_label(walk);
    if (!ruby_is_c_function(walk))
        ruby_describe_code(walk);
    walk->search.klass = 0;
    walk->described_class = walk->klass;
    if (!walk->klass || walk->klass != walk->named_class)
        return walk->klass != 0;

    chain_copy_text(chain, RUBY_PIECE_CLASS, &walk->class_name);
    chain->copy.header.words[RUBY_WORD_IS_SINGLETON] = walk->is_named_singleton;
    return false;
}
