/*
 * Finds the CPython in the process, whenever it is loaded, and follows its life. Any thread that is
 * at work (gate.h) may call these functions.
 */
#pragma once

#include "shim/common/native.h"

/* Looks for an interpreter in a library, if none is known. Returns whether it is in that one. */
bool cpython_meet(const struct module *module);

/* For a library that has been unloaded. */
void cpython_forget(const struct link_map *library);

/* As dlsym, for the library of the interpreter that has been met. */
void *cpython_find(const char *name);

/* The calling thread's state, if the stack that it has just walked may have Python frames, or 0. */
uint64_t cpython_own_state(const struct native_walk *walk);

/* Whether this is a call from an interpreter that is not running. Any thread may ask. */
bool cpython_is_ending(const void *caller);

/* Returns true once, when the interpreter has begun to free all of its objects. */
bool cpython_has_begun_ending(void);
