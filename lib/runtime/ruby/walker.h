/*
 * The walker of Ruby's frames (lib/runtime/chain/walk.h). Each thread and each fiber has an array
 * of control frames. A frame points to its environment, which has its flags and its method. A
 * block has no method of its own, so the walker goes out through the environments around it.
 */
#pragma once

#include "lib/runtime/ruby/classes.h"

/* Whether the innermost frame still has what an earlier call left in it. */
UNWIND_INLINE bool ruby_is_leaf_unfilled(struct ruby_walk *walk)
{
    const struct ruby_process *process = ruby_process_of(walk);
    uint64_t pc = walk->chain.thread.pc;

    return process->layout.version == 31 && !walk->chain.thread.is_in_call &&
           !code_range_holds(&process->text, pc) &&
           chain_read(&walk->chain, walk->code, sizeof(walk->code), pc - RUBY_CODE_BEHIND) &&
           ruby_is_filling_frame(walk->code);
}

/* The context stays set while its thread waits, with or without the global lock. */
UNWIND_INLINE bool ruby_begin(struct chain_walk *chain)
{
    struct ruby_walk *walk = (struct ruby_walk *)chain;
    const struct ruby_context *context = &walk->context;
    uint64_t address = chain_read_thread_local(chain, &ruby_process_of(walk)->context);

    if (!address || !chain_read(chain, &walk->context, sizeof(walk->context), address))
        return false;

    walk->next_frame = context->frame;
    if (ruby_is_leaf_unfilled(walk))
        walk->next_frame += ruby_process_of(walk)->layout.frame_size;
    walk->frames_end = context->stack + context->stack_size * ARCH_WORD;
    walk->outer = 0;
    walk->is_naming = false;
    walk->naming.klass = 0;
    walk->class_step_count = 0;
    chain_block_clear(&walk->frame_block);
    chain_block_clear(&walk->environment_block);
    return context->stack != 0 && context->frame >= context->stack;
}

/* It is on the context's stack, unless a closure has had it moved to the heap. */
UNWIND_INLINE bool ruby_read_environment(struct ruby_walk *walk, uint64_t address)
{
    struct ruby_environment *environment = &walk->environment;
    uint64_t start = address - __builtin_offsetof(struct ruby_environment, flags);

    if (address < walk->context.stack || address >= walk->frames_end)
        return chain_read(&walk->chain, environment, sizeof(*environment), start);
    return chain_read_near(&walk->chain, &walk->environment_block, environment,
                           sizeof(*environment), start);
}

/* Sets `klass` and `definition`, if there is a method, and begins the key. */
UNWIND_INLINE bool ruby_read_method(struct ruby_walk *walk)
{
    struct chain_walk *chain = &walk->chain;

    chain->key = hash_mix(chain->lineage, RUNTIME_RUBY);
    chain->has_missed = false;
    walk->klass = 0;

    /* A method that has used $~ or $_ keeps its entry beside those. */
    uint64_t flags = ruby_read_object(walk, walk->environment.method);
    if ((flags & RUBY_INTERNAL_MASK) == RUBY_INTERNAL_SPECIAL_VARIABLES)
        flags = ruby_read_object(walk, walk->object.klass);
    if ((flags & RUBY_INTERNAL_MASK) != RUBY_INTERNAL_METHOD)
        return !chain->has_missed;

    /* No other definition in this process ever has its serial number. */
    walk->klass = walk->object.klass;
    chain_read(chain, &walk->definition, sizeof(walk->definition), walk->object.words[0]);
    chain_mix(chain, walk->klass);
    chain_mix(chain, walk->definition.serial);
    chain_mix(chain, walk->definition.id);
    return !chain->has_missed;
}

UNWIND_INLINE bool ruby_find_literal(struct ruby_walk *walk)
{
    const struct ruby_process *process = ruby_process_of(walk);
    int64_t offset = (int64_t)(walk->label.address - process->text.begin);

    for (uint64_t i = 0; i < RUBY_LITERAL_COUNT * RUBY_LITERAL_COPIES; i++) {
        if (offset &&
            process->literals[i / RUBY_LITERAL_COPIES][i % RUBY_LITERAL_COPIES] == offset) {
            walk->literal = 1U << i / RUBY_LITERAL_COPIES;
            chain_mix(&walk->chain, walk->literal);
            return true;
        }
    }
    return false;
}

/* Finds the body's label and path, and mixes them into the key. */
CHAIN_SUBROUTINE bool ruby_read_names(struct ruby_walk *walk)
{
    uint64_t path = walk->body.path;
    bool is_evaluated = (walk->flags & RUBY_FRAME_KIND_MASK) == RUBY_FRAME_EVALUATED;

    /* From 3.4, all evaluated code has the same label, and its base is the caller's. */
    if (!ruby_find_string(walk, is_evaluated ? walk->body.base_label : walk->body.label))
        return false;
    walk->label = walk->text;

    if ((ruby_read_object(walk, path) & RUBY_TYPE_MASK) == RUBY_TYPE_ARRAY) {
        path = ruby_take_item(walk, path, 0);
        ruby_read_object(walk, path);
    }
    if (!ruby_take_string(walk, path))
        return false;
    walk->path = walk->text;

    chain_mix(&walk->chain, walk->path.address);
    if (!chain_digest(&walk->chain, walk->path.address, walk->path.size))
        walk->path.size = 0;

    walk->literal = 0;
    return chain_digest(&walk->chain, walk->label.address, walk->label.size) ||
           ruby_find_literal(walk);
}

/* The collector frees code and reuses its memory, so the key covers what it says as well. */
UNWIND_INLINE bool ruby_read_code(struct ruby_walk *walk)
{
    struct chain_walk *chain = &walk->chain;
    const struct ruby_body *body = &walk->body;

    if ((ruby_read_object(walk, walk->frame.code) & RUBY_INTERNAL_MASK) != RUBY_INTERNAL_CODE ||
        !chain_read(chain, &walk->body, sizeof(walk->body), walk->object.words[0]))
        return false;

    bool is_later =
        ruby_process_of(walk)->layout.body_lines > __builtin_offsetof(struct ruby_body, rest);
    __builtin_memcpy(&walk->lines, &body->rest[is_later], sizeof(walk->lines));

    chain->recall.code = (struct chain_bytes){body->instructions, (uint64_t)body->size * ARCH_WORD};
    chain_mix(chain, body->instructions);
    chain_mix(chain, (uint64_t)body->size << 32 | body->first_line);
    chain_digest(chain, walk->lines.entries, walk->lines.count * sizeof(struct ruby_line_entry));
    return ruby_read_names(walk);
}

/* The program counter is past the instruction that is running, unless none has begun. */
UNWIND_INLINE int32_t ruby_find_position(const struct ruby_walk *walk)
{
    const struct chain_bytes *code = &walk->chain.recall.code;
    uint64_t offset = walk->frame.pc - code->address;
    uint64_t index = offset / ARCH_WORD;

    return offset > code->size ? RUNTIME_POSITION_UNKNOWN : (int32_t)(index - (index > 0));
}

UNWIND_INLINE bool ruby_is_c_function(const struct ruby_walk *walk)
{
    return (walk->flags & RUBY_FRAME_KIND_MASK) == RUBY_FRAME_C_FUNCTION;
}

UNWIND_INLINE bool ruby_add_frame(struct ruby_walk *walk)
{
    bool is_c_function = ruby_is_c_function(walk);

    return chain_add_frame(&walk->chain, is_c_function ? walk->definition.function : 0,
                           is_c_function ? 0 : ruby_find_position(walk),
                           !is_c_function && (walk->flags & RUBY_FRAME_ENDS_RUN));
}

/* Forked workers share keys, and each may have put a class of its own at the same address. */
UNWIND_INLINE bool ruby_add_named_frame(struct ruby_walk *walk)
{
    struct chain_walk *chain = &walk->chain;

    walk->is_naming = false;
    if (walk->class_step_count > RUBY_WALK_CLASS_STEP_LIMIT)
        chain->recall.tag = 0;

    chain_digest(chain, walk->naming.text.address, walk->naming.text.size);
    if (ruby_is_c_function(walk) || (walk->flags & RUBY_FRAME_IS_BLOCK_METHOD)) {
        ruby_find_id(walk, walk->definition.id);
        chain_digest(chain, walk->text.address, walk->text.size);
    }
    return chain->has_missed ? chain_fail(chain, RUNTIME_UNREADABLE) : ruby_add_frame(walk);
}

/* A method's instructions, and its blocks', stay in place for as long as it is defined. */
UNWIND_INLINE bool ruby_recall(struct ruby_walk *walk)
{
    struct chain_walk *chain = &walk->chain;
    bool is_c_function = ruby_is_c_function(walk);

    if (!is_c_function)
        chain_mix(chain, walk->frame.code | !!(walk->flags & RUBY_FRAME_IS_BLOCK_METHOD));
    return walk->klass && !walk->is_evaluated &&
           chain_recall(chain, chain->key, is_c_function ? 0 : walk->frame.pc);
}

/* Adds the frame, or begins to find its class's name. */
UNWIND_INLINE bool ruby_identify(struct ruby_walk *walk)
{
    struct chain_walk *chain = &walk->chain;

    if (!ruby_read_method(walk))
        return chain_fail(chain, RUNTIME_UNREADABLE);
    if (ruby_recall(walk))
        return ruby_add_frame(walk);

    chain->recall.code = (struct chain_bytes){0};
    if (ruby_is_c_function(walk) ? !walk->klass : !ruby_read_code(walk))
        return chain_fail(chain, RUNTIME_UNREADABLE);
    if (!walk->klass)
        return ruby_add_frame(walk);

    /* If the last frame had the same class, the next step finds that there is nothing left to do.
     */
    if (walk->naming.klass == walk->klass)
        walk->naming.step_count = RUBY_CLASS_STEP_LIMIT;
    else
        ruby_begin_naming(walk);
    chain->has_missed = false;
    walk->is_naming = true;
    return true;
}

/* Returns the address of its environment, or 0. */
UNWIND_INLINE uint64_t ruby_read_frame(struct ruby_walk *walk)
{
    uint64_t address = walk->next_frame;

    walk->next_frame += ruby_process_of(walk)->layout.frame_size;
    walk->is_evaluated = false;
    return chain_read_near(&walk->chain, &walk->frame_block, &walk->frame, sizeof(walk->frame),
                           address)
               ? walk->frame.environment
               : 0;
}

UNWIND_INLINE bool ruby_step(struct chain_walk *chain)
{
    struct ruby_walk *walk = (struct ruby_walk *)chain;
    const struct ruby_environment *environment = &walk->environment;

    if (walk->is_naming)
        return ruby_step_naming(walk) || ruby_add_named_frame(walk);
    if (!walk->outer && walk->next_frame >= walk->frames_end)
        return false;
    if (!ruby_read_environment(walk, walk->outer ?: ruby_read_frame(walk)))
        return chain_fail(chain, RUNTIME_UNREADABLE);

    if (!walk->outer)
        walk->flags = environment->flags;
    walk->is_evaluated |= (environment->flags & RUBY_FRAME_KIND_MASK) == RUBY_FRAME_EVALUATED;
    walk->outer = 0;

    uint64_t kind = walk->flags & RUBY_FRAME_KIND_MASK;
    if (kind == RUBY_FRAME_DUMMY || kind == RUBY_FRAME_C_BLOCK)
        return true;
    if ((environment->flags & RUBY_FRAME_IS_LOCAL) || (walk->flags & RUBY_FRAME_IS_BLOCK_METHOD))
        return ruby_identify(walk);

    walk->outer = environment->outer & ~3ULL;
    return walk->outer != 0 || chain_fail(chain, RUNTIME_UNREADABLE);
}
