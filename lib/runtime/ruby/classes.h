/*
 * Finds the name of a method's class, one step at a time. Compiled for BPF and for the host. Up to
 * 3.2, that takes a search of the class's variables.
 */
#pragma once

#include "lib/runtime/ruby/objects.h"

/* After this many steps for one class, or in one walk, a method goes without its class's name. */
#define RUBY_CLASS_STEP_LIMIT 1024
#define RUBY_WALK_CLASS_STEP_LIMIT (8 * RUNTIME_FRAME_LIMIT)

/* Two hidden variables, which no program can set. */
#define RUBY_CLASS_PATH_NAME "__classpath__"
#define RUBY_ATTACHED_NAME "__attached__"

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

UNWIND_INLINE void ruby_take_class_path(struct ruby_walk *walk, uint64_t path)
{
    ruby_find_string(walk, path);
    walk->naming.text = walk->text;
}

/* Looks at one variable. It may find the name, or the class that has the name. */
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
        walk->naming.next = entry->value;
        walk->search.klass = 0;
        return true;
    }
    if (is_singleton || !ruby_text_is(walk, RUBY_CLASS_PATH_NAME))
        return true;

    ruby_take_class_path(walk, entry->value);
    return false;
}

UNWIND_INLINE bool ruby_follow_class(struct ruby_walk *walk)
{
    struct chain_walk *chain = &walk->chain;
    struct ruby_naming *naming = &walk->naming;
    const struct ruby_layout *layout = &ruby_process_of(walk)->layout;
    uint64_t flags = ruby_read_object(walk, naming->next);
    uint64_t type = flags & RUBY_TYPE_MASK;

    /* It stands for a module among a class's ancestors. */
    if (type == RUBY_TYPE_INCLUDED) {
        naming->next = walk->object.klass;
        return true;
    }

    bool is_singleton = type == RUBY_TYPE_CLASS && (flags & layout->singleton_flag);
    if ((type != RUBY_TYPE_CLASS && type != RUBY_TYPE_MODULE) ||
        (is_singleton && naming->is_singleton))
        return false;

    naming->is_singleton |= is_singleton;
    walk->search.is_singleton = is_singleton;
    if (!layout->class_path)
        ruby_begin_search(walk, naming->next);
    else if (is_singleton)
        naming->next = chain_read_word(chain, naming->next + layout->class_attached);
    else
        ruby_take_class_path(walk, chain_read_word(chain, naming->next + layout->class_path));
    return !layout->class_path || is_singleton;
}

UNWIND_INLINE void ruby_begin_naming(struct ruby_walk *walk)
{
    __builtin_memset(&walk->naming, 0, sizeof(walk->naming));
    walk->naming.klass = walk->naming.next = walk->klass;
    walk->search.klass = 0;
}

/* Returns false when `naming` has the result. */
UNWIND_INLINE bool ruby_step_naming(struct ruby_walk *walk)
{
    if (walk->naming.step_count++ >= RUBY_CLASS_STEP_LIMIT ||
        walk->class_step_count++ >= RUBY_WALK_CLASS_STEP_LIMIT)
        return false;
    return walk->search.klass ? ruby_search_variable(walk) : ruby_follow_class(walk);
}
