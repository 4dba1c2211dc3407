/*
 * Builds the call tree that people see: frames are merged by function, inlined calls are expanded,
 * and each process's name is a root. The tree borrows the profile's strings.
 */
#pragma once

#include "lib/format/common/report.h"

/* The kind of the function that stands for a process's name. */
#define CALL_TREE_PROCESS FRAME_KIND_COUNT

struct call_function {
    uint32_t name;
    /* The path of its binary, or for a managed function, of its source. */
    uint32_t module;
    uint16_t kind;
    /* For a managed function, its runtime's place in runtime_terms, from 1, or 0. */
    uint16_t runtime;
};

struct call_node {
    uint32_t function;
    uint32_t depth;
    uint64_t self_value;
    uint64_t self_count;
    /* In a comparison, the base's self value, not yet scaled. */
    uint64_t base_value;
};

struct call_tree {
    TABLE(struct call_function) functions;
    /* Depth first, with siblings in order of name. Roots have depth 0. */
    VECTOR(struct call_node) nodes;
};

#define AUTO_CALL_TREE CLEANUP(call_tree_deinit)

void call_tree_init(struct call_tree *tree, const struct comparison *comparison);
void call_tree_deinit(struct call_tree *tree);

/* By node, its value or its base's with all that lies below it. For the caller to free. */
uint64_t *call_tree_add_up(const struct call_tree *tree, bool is_base);
