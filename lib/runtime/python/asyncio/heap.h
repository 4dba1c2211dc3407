/*
 * Reads a running interpreter's objects: their types, and what dicts, modules and instances hold.
 * An address of 0 stands for an object that is missing or cannot be read.
 */
#pragma once

#include "lib/base/hash/map.h"
#include "lib/runtime/python/asyncio/offsets.h"
#include "lib/runtime/python/state.h"
#include "lib/runtime/remote.h"

enum object_kind {
    OBJECT_OTHER,
    OBJECT_DICT,
    OBJECT_MODULE,
    OBJECT_SET,
    OBJECT_WEAK_REFERENCE,
    /* _asyncio.Task, or a subclass. */
    OBJECT_TASK,
    /* What `await` makes of an _asyncio.Future. Its first member is the future. */
    OBJECT_FUTURE_ITERATOR,
    OBJECT_COROUTINE,
    /* Plain or asynchronous. */
    OBJECT_GENERATOR,
    /* It passes each step on to its first member, as the result of __anext__ does. */
    OBJECT_WRAPPER,
    /* A coroutine that Cython has compiled. */
    OBJECT_COMPILED,
};

struct object_type {
    char name[64];
    enum object_kind kind;
    uint64_t address;
    uint64_t flags;
    /* Of an instance. For a task, of an instance of _asyncio.Task itself. */
    uint64_t size;
    /* Offsets in an OBJECT_COMPILED. Its qualified name is followed by that of its module. */
    uint64_t qualified_name;
    uint64_t awaited;
};

/* It lasts for one reading, because types may be freed. */
struct heap {
    struct remote *remote;
    const struct python_process *process;
    const struct asyncio_offsets *offsets;
    /* A struct object_type for each address. */
    struct map types;
};

/* A key to look up, and where the last search found it. */
struct heap_key {
    const char *text;
    uint64_t index;
};

void heap_deinit(struct heap *heap);

/* The word at an offset from the end of an object's header. */
uint64_t heap_member(struct heap *heap, uint64_t object, uint64_t offset);

/* Neither returns NULL. What cannot be read has no name, and is OBJECT_OTHER. */
const struct object_type *heap_describe_type(struct heap *heap, uint64_t type);
const struct object_type *heap_type_of(struct heap *heap, uint64_t object);

bool heap_is_none(struct heap *heap, uint64_t object);

/* It changes when a key is added to the dict. */
uint64_t heap_dict_version(struct heap *heap, uint64_t dict);

uint64_t heap_dict_item(struct heap *heap, uint64_t dict, struct heap_key *key);

/* Of a module, or of an instance of a class that is written in Python. */
uint64_t heap_attribute(struct heap *heap, uint64_t object, struct heap_key *key);
