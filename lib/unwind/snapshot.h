/* Unwinds a snapshot, which is a copy of a stack, by running the walker in user space. */
#pragma once

#include "lib/unwind/loop_hints.h"
#include "lib/unwind/source.h"
#include "lib/unwind/state.h"

struct stack_snapshot {
    uint64_t address;
    struct cursor bytes;
    /* A bit for each page of the copy that could be read. */
    uint64_t readable_pages;
    /* A copy of another part of the thread's stacks, or NULL. */
    const struct stack_snapshot *next;
    /* If not NULL, gets each address that is read and lies beyond every copy. */
    uint64_t *missed;
};

/* A copy of some generated code. It is empty until a walk has asked for one. */
struct code_snapshot {
    uint64_t address;
    struct cursor bytes;
    /* The address of the frame that it was taken for, or 0. */
    uint64_t asked_for;
    bool may_ask;
};

struct generated_code;

/* What is at an address. */
struct code_location {
    /* Whether anything executable is mapped there, even if the rest cannot be told. */
    bool is_code;
    struct unwind_rule rule;
    /* For a rule that the walker cannot run, the file to consult and the offset in it. */
    struct unwind_source *source;
    uint64_t offset;
    /* For code that has no file, whose `rule` is always RULE_NONE. */
    struct generated_code *generated;
    const struct code_snapshot *code;
};

struct code_locator {
    /* Returns UNWIND_CONTINUE, or the status that the walk is to stop with. */
    enum unwind_status (*locate)(void *context, uint64_t address, struct code_location *location);
    void *context;
    /* May be NULL. It is offered each frame first, and returns UNWIND_NEED_RULE to decline. */
    enum unwind_status (*step)(void *context, struct unwind_state *state,
                               struct unwind_frame *frame);
    /* May be NULL. */
    const struct loop_hints *hints;
};

struct frame_list {
    VECTOR_FIELDS(struct unwind_frame);
};

enum unwind_status snapshot_read(const struct stack_snapshot *snapshot, uint64_t address,
                                 uint64_t *value);

/* Takes one step by a given rule. */
enum unwind_status snapshot_step(const struct stack_snapshot *snapshot,
                                 const struct unwind_rule *rule, struct unwind_state *state,
                                 struct unwind_frame *frame);

/* Appends frames until the walk stops, as at code with no rule, or the list holds `frame_limit`. */
enum unwind_status snapshot_walk(const struct stack_snapshot *snapshot,
                                 const struct code_locator *locator, struct unwind_state *state,
                                 size_t frame_limit, struct frame_list *frames);
