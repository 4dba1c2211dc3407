/*
 * Finds the CPython interpreter in this process, if there is one.
 *
 * A code object's address is reused after it is freed, and comparing names in each walk would cost
 * more than all of a shim's other work. So a shim wraps the code type's destructor in a function
 * that counts frees.
 */
#pragma once

#include "lib/runtime/python/state.h"

struct interpreter {
    struct python_process process;
    /* The caller's state or NULL, and 0 once states are being freed. Neither needs the GIL. */
    void *(*own_thread)(void);
    int (*is_alive)(void);
};

/* NULL until one has been found. Any thread may read it. */
extern const struct interpreter *_Atomic interpreter;

/* As dlsym. */
typedef void *interpreter_lookup(void *library, const char *name);

/* Returns whether the library is a CPython that can be walked. It changes nothing there. */
bool interpreter_describe(interpreter_lookup *look_up, void *library, struct interpreter *found);

/* Call once for an interpreter. Returns false if its objects are not laid out as we think. */
bool interpreter_count_frees(const struct python_process *process);

/* It takes the loader's lock, so it is not for a thread that is launching. One caller at a time. */
void interpreter_seek(void);

/* Brings up to date what a search needs to know of the calling thread. It starts zeroed. */
void interpreter_describe_caller(struct python_thread *thread);

/* Of all code objects. */
extern _Atomic uint64_t interpreter_free_count;

/* It changes whenever a code object at this address is freed, and at some other times. */
_Atomic uint64_t *interpreter_frees_at(uint64_t code);
