/* Reads Ruby's strings, arrays and ids. Compiled for BPF and for the host. */
#pragma once

#include "lib/runtime/ruby/state.h"

/* Reads the start of an object into `walk->object`. Returns its flags, or 0 if it is no object. */
CHAIN_SUBROUTINE uint64_t ruby_read_object(struct ruby_walk *walk, uint64_t value)
{
    /* A failed read takes a page fault, so values that are not pointers are not tried. */
    if (value % ARCH_WORD != 0 || value <= ARCH_WORD)
        return walk->object.flags = 0;

    chain_read(&walk->chain, &walk->object, sizeof(walk->object), value);
    return walk->object.flags;
}

/* Sets `walk->text` from the object that was read last. It is empty unless that is a string. */
UNWIND_INLINE bool ruby_take_string(struct ruby_walk *walk, uint64_t string)
{
    const struct ruby_object *object = &walk->object;
    uint64_t words = string + __builtin_offsetof(struct ruby_object, words);

    if ((object->flags & RUBY_TYPE_MASK) != RUBY_TYPE_STRING)
        walk->text = (struct chain_bytes){0};
    else if (object->flags & RUBY_STRING_IS_APART)
        walk->text = (struct chain_bytes){object->words[1], object->words[0]};
    else if (ruby_process_of(walk)->layout.version > 31)
        walk->text = (struct chain_bytes){words + ARCH_WORD, object->words[0]};
    else
        walk->text = (struct chain_bytes){words, object->flags >> RUBY_STRING_LENGTH_SHIFT &
                                                     RUBY_STRING_LENGTH_MASK};
    return walk->text.address != 0;
}

UNWIND_INLINE bool ruby_find_string(struct ruby_walk *walk, uint64_t string)
{
    ruby_read_object(walk, string);
    return ruby_take_string(walk, string);
}

/* An item of the object that was read last, or 0 if that is no array. */
UNWIND_INLINE uint64_t ruby_take_item(struct ruby_walk *walk, uint64_t array, uint64_t index)
{
    const struct ruby_object *object = &walk->object;
    uint64_t items = object->flags & RUBY_ARRAY_IS_EMBEDDED
                         ? array + __builtin_offsetof(struct ruby_object, words)
                         : object->words[2];

    if ((object->flags & RUBY_TYPE_MASK) != RUBY_TYPE_ARRAY)
        return 0;
    return chain_read_word(&walk->chain, items + index * ARCH_WORD);
}

/* Sets `walk->text` to an id's name. A page has a string and then a symbol for each id. */
CHAIN_SUBROUTINE bool ruby_find_id(struct ruby_walk *walk, uint64_t id)
{
    const struct ruby_process *process = ruby_process_of(walk);
    uint64_t serial = id > process->layout.last_operator_id ? id >> RUBY_ID_SERIAL_SHIFT : id;
    uint64_t pages = chain_read_word(&walk->chain, process->id_pages);

    ruby_read_object(walk, pages);
    uint64_t page = ruby_take_item(walk, pages, serial / RUBY_IDS_IN_PAGE);

    ruby_read_object(walk, page);
    return ruby_find_string(walk, ruby_take_item(walk, page, serial % RUBY_IDS_IN_PAGE * 2));
}
