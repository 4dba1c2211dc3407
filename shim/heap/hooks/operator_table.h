/*
 * Decides what the hooks of C++'s new and delete do. jemalloc, tcmalloc and mimalloc have their
 * own, which do not call malloc. The hooks stand in for those and for the C++ library's.
 *
 * A program may replace some of the operators, and the others must then call its own. In such a
 * program the hooks only forward, and a block is seen if it comes from malloc. In a program that
 * starts with no operators, the hooks are withdrawn, since a plug-in may bring its own.
 */
#pragma once

#include "shim/common/modules.h"

/* X(mangled name, what it does), each for one object and for an array. */
#define OPERATORS(X) \
    X(_Znwm, allocate) \
    X(_Znam, allocate) \
    X(_ZnwmRKSt9nothrow_t, allocate) \
    X(_ZnamRKSt9nothrow_t, allocate) \
    X(_ZnwmSt11align_val_t, allocate_aligned) \
    X(_ZnamSt11align_val_t, allocate_aligned) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, allocate_aligned) \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, allocate_aligned) \
    X(_ZdlPv, release) \
    X(_ZdaPv, release) \
    X(_ZdlPvm, release) \
    X(_ZdaPvm, release) \
    X(_ZdlPvRKSt9nothrow_t, release) \
    X(_ZdaPvRKSt9nothrow_t, release) \
    X(_ZdlPvSt11align_val_t, release) \
    X(_ZdaPvSt11align_val_t, release) \
    X(_ZdlPvmSt11align_val_t, release) \
    X(_ZdaPvmSt11align_val_t, release) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, release) \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, release)

#define ENUMERATOR(name, action) OPERATOR##name,

enum operator_id {
    OPERATORS(ENUMERATOR) OPERATOR_COUNT
};

/* Every argument is a word, so one type serves to pass on those of any operator. */
typedef void *operator_function(size_t first, size_t second, size_t third);

/* For each operator, whether its hook stands in for it, and the one that it hides, or NULL. */
extern struct operator_table {
    bool stands_in[OPERATOR_COUNT];
    operator_function *originals[OPERATOR_COUNT];
} operator_table __attribute__((visibility("hidden")));

extern const char *const operator_names[OPERATOR_COUNT];

/* `allocator` is the library that has malloc. */
void operator_table_fill(const struct link_map *allocator);
