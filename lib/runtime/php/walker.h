/*
 * The walker of PHP's frames (lib/runtime/chain/walk.h). A global points to the innermost frame,
 * and each frame to its caller's.
 *
 * Without opcache, every request compiles its functions anew, into memory that the last request's
 * functions had. So a key is made from what a function says, and never from its address.
 */
#pragma once

#include "lib/runtime/php/state.h"

UNWIND_INLINE bool php_begin(struct chain_walk *chain)
{
    struct php_walk *walk = (struct php_walk *)chain;
    const struct php_process *process = php_process_of(walk);

    walk->next_frame = chain_read_word(chain, process->globals + process->layout.globals_frame);
    walk->is_at_leaf = true;
    walk->delegator = 0;
    walk->delegator_count = 0;
    return walk->next_frame != 0;
}

UNWIND_INLINE uint64_t php_function_word(const struct php_walk *walk, uint64_t offset)
{
    return walk->function.words[at_most(offset / sizeof(uint64_t), PHP_FUNCTION_WORDS - 1)];
}

UNWIND_INLINE uint32_t php_function_half(const struct php_walk *walk, uint64_t offset)
{
    return walk->function.halves[at_most(offset / sizeof(uint32_t), 2 * PHP_FUNCTION_WORDS - 1)];
}

/* Finds a string's bytes, and mixes them into the key. There need not be a string. */
CHAIN_SUBROUTINE bool php_read_text(struct php_walk *walk, uint64_t string,
                                    struct chain_bytes *text)
{
    struct chain_walk *chain = &walk->chain;

    *text = (struct chain_bytes){0};
    chain_mix(chain, string != 0);
    if (!string)
        return true;
    if (!chain_read(chain, &walk->string, sizeof(walk->string), string) ||
        (walk->string.type & PHP_TYPE_MASK) != PHP_TYPE_STRING)
        return false;

    /* PHP's own hash covers the start of a long path, but is weak. */
    *text = (struct chain_bytes){string + sizeof(walk->string), walk->string.size};
    chain_mix(chain, walk->string.hash);
    return chain_digest(chain, text->address, text->size);
}

UNWIND_INLINE enum php_kind php_find_kind(const struct php_walk *walk)
{
    if (walk->function.name)
        return PHP_NAMED;
    if (!walk->frame.previous)
        return PHP_MAIN;
    return walk->function.type == PHP_EVALUATED_CODE ? PHP_EVALUATED : PHP_INCLUDED;
}

UNWIND_INLINE bool php_identify(struct php_walk *walk)
{
    struct chain_walk *chain = &walk->chain;
    const union php_function *function = &walk->function;
    uint64_t file = php_process_of(walk)->layout.function_file;
    bool is_built_in = function->type == PHP_BUILT_IN_FUNCTION;

    walk->words[PHP_WORD_FIRST_LINE] = is_built_in ? 0 : php_function_half(walk, file + 8);
    walk->words[PHP_WORD_LAST_LINE] = is_built_in ? 0 : php_function_half(walk, file + 12);
    walk->words[PHP_WORD_KIND] = php_find_kind(walk);

    chain->key = hash_mix(chain->lineage, RUNTIME_PHP);
    for (int i = 0; i < PHP_WORD_COUNT; i++)
        chain_mix(chain, walk->words[i]);

    /* An included file has the scope of the method that included it. */
    uint64_t klass = function->name && function->scope
                         ? chain_read_word(chain, function->scope + PHP_CLASS_NAME)
                         : 0;
    return (klass || !function->name || !function->scope) &&
           php_read_text(walk, function->name, &walk->texts[PHP_PIECE_NAME]) &&
           php_read_text(walk, klass, &walk->texts[PHP_PIECE_CLASS]) &&
           php_read_text(walk, is_built_in ? 0 : php_function_word(walk, file),
                         &walk->texts[PHP_PIECE_FILE]);
}

/*
 * The loop keeps the current instruction in a register, and stores it in the frame only before
 * something that could call, throw or wait. The JIT's code does not keep that register.
 */
CHAIN_SUBROUTINE int32_t php_find_line(struct php_walk *walk, bool is_leaf)
{
    struct chain_walk *chain = &walk->chain;
    const struct php_process *process = php_process_of(walk);
    const struct php_layout *layout = &process->layout;
    uint64_t thrower = process->globals + layout->globals_thrower;
    uint64_t instruction = is_leaf && !chain->thread.is_in_call ? chain->thread.position_register
                                                                : walk->frame.instruction;

    if (instruction - (thrower + ARCH_WORD) < PHP_EXCEPTION_INSTRUCTIONS_SIZE)
        instruction = chain_read_word(chain, thrower);

    uint64_t offset = instruction - php_function_word(walk, layout->function_instructions);
    if (offset % PHP_INSTRUCTION_SIZE != 0 ||
        offset / PHP_INSTRUCTION_SIZE >=
            php_function_half(walk, layout->function_instruction_count))
        return RUNTIME_POSITION_UNKNOWN;
    return (int32_t)chain_read_word(chain, instruction + PHP_INSTRUCTION_LINE);
}

UNWIND_INLINE bool php_add_user_frame(struct php_walk *walk, bool is_leaf)
{
    struct chain_walk *chain = &walk->chain;
    uint64_t flags = walk->frame.generator + php_process_of(walk)->layout.generator_flags;
    bool ends_run = walk->frame.flags & PHP_FRAME_ENDS_RUN;
    int32_t line = php_find_line(walk, is_leaf);

    if (!(walk->frame.flags & PHP_FRAME_IS_GENERATOR))
        return chain_add_frame(chain, 0, line, ends_run);

    /* One that is yielding from another has left its call of the loop, whatever its flags say. */
    bool is_running = chain_read_word(chain, flags) & PHP_GENERATOR_IS_RUNNING;
    walk->generator = walk->frame.generator;
    if (!chain_add_frame(chain, 0, line, is_running))
        return false;

    /* It becomes the current frame just before it is linked to whatever is resuming it. */
    return is_running || !is_leaf || chain_fail(chain, RUNTIME_UNREADABLE);
}

/* A built-in function is shorter than the others, and may be the last thing in its mapping. */
UNWIND_INLINE bool php_read_function(struct php_walk *walk)
{
    const struct php_layout *layout = &php_process_of(walk)->layout;
    union php_function *function = &walk->function;
    uint64_t address = walk->frame.function;

    return chain_read(&walk->chain, function, sizeof(*function), address) ||
           (chain_read(&walk->chain, function,
                       at_most(layout->function_handler + ARCH_WORD, sizeof(*function)), address) &&
            function->type == PHP_BUILT_IN_FUNCTION);
}

UNWIND_INLINE bool php_add_frame(struct php_walk *walk, bool is_leaf)
{
    struct chain_walk *chain = &walk->chain;
    const union php_function *function = &walk->function;

    if (!php_read_function(walk))
        return chain_fail(chain, RUNTIME_UNREADABLE);

    bool is_built_in = function->type == PHP_BUILT_IN_FUNCTION;
    uint64_t handler = php_function_word(walk, php_process_of(walk)->layout.function_handler);

    /* A fiber begins with a function that does nothing. Beyond that is whatever resumed it. */
    if (is_built_in && !handler)
        return false;
    if (is_built_in ? !function->name : function->flags & PHP_FUNCTION_IS_TRAMPOLINE)
        return true;
    if ((!is_built_in && function->type != PHP_USER_FUNCTION &&
         function->type != PHP_EVALUATED_CODE) ||
        !php_identify(walk))
        return chain_fail(chain, RUNTIME_UNREADABLE);

    if (is_built_in)
        return chain_add_frame(chain, handler, 0, false);
    return php_add_user_frame(walk, is_leaf);
}

/* They are linked from the outermost inwards, and the innermost has been added already. */
UNWIND_INLINE bool php_list_delegator(struct php_walk *walk)
{
    struct chain_walk *chain = &walk->chain;
    uint64_t generator = walk->delegator;

    walk->delegator = generator == walk->generator
                          ? 0
                          : chain_read_word(chain, generator + PHP_GENERATOR_DELEGATE);
    if (!walk->delegator)
        return true;
    if (walk->delegator_count >= PHP_DELEGATOR_LIMIT)
        return chain_fail(chain, RUNTIME_TOO_DEEP);

    walk->delegators[at_most(walk->delegator_count++, PHP_DELEGATOR_LIMIT - 1)] =
        chain_read_word(chain, generator + PHP_GENERATOR_FRAME);
    return true;
}

UNWIND_INLINE bool php_step(struct chain_walk *chain)
{
    struct php_walk *walk = (struct php_walk *)chain;
    bool is_leaf = walk->is_at_leaf;
    bool is_delegator = walk->delegator_count > 0;

    if (walk->delegator)
        return php_list_delegator(walk);

    uint64_t address =
        is_delegator ? walk->delegators[at_most(--walk->delegator_count, PHP_DELEGATOR_LIMIT - 1)]
                     : walk->next_frame;
    if (!address)
        return false;
    if (!chain_read(chain, &walk->frame, sizeof(walk->frame), address))
        return chain_fail(chain, RUNTIME_UNREADABLE);

    walk->is_at_leaf = false;
    if (!is_delegator)
        walk->next_frame = walk->frame.previous;
    if (walk->frame.function)
        return php_add_frame(walk, is_leaf);

    /* One frame in the outermost generator stands for all that are yielding from another. */
    if (address == walk->frame.self + php_process_of(walk)->layout.generator_placeholder)
        walk->delegator = walk->frame.self;
    return true;
}

UNWIND_INLINE void php_describe(struct chain_walk *chain)
{
    const struct php_walk *walk = (struct php_walk *)chain;

    for (int i = 0; i < PHP_WORD_COUNT; i++)
        chain->copy.header.words[i] = walk->words[i];
    for (uint32_t i = 0; i < PHP_PIECE_COUNT; i++)
        chain_copy_text(chain, i, &walk->texts[i]);
}
