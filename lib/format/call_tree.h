/*
 * A profile as people read it: frames merged by function, inlined calls spelled out, and each
 * process's name at the root. It borrows the profile's strings.
 */
#pragma once

#include "lib/profile/profile.h"

/* The kind of the function that stands for a process's name. */
#define CALL_TREE_PROCESS FRAME_KIND_COUNT

struct call_function {
    uint32_t name;
    /* The path of its binary, or for Python, of its source. */
    uint32_t module;
    uint32_t kind;
};

struct call_node {
    uint32_t function;
    uint32_t depth;
    uint64_t self_value;
    uint64_t self_count;
};

struct call_tree {
    TABLE(struct call_function) functions;
    /* Depth first, with siblings in order of name. Roots have depth 0. */
    VECTOR(struct call_node) nodes;
};

#define AUTO_CALL_TREE CLEANUP(call_tree_deinit)

void call_tree_init(struct call_tree *tree, const struct profile *profile, uint32_t stream);
void call_tree_deinit(struct call_tree *tree);
