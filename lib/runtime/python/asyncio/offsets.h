/*
 * The offsets that reading tasks needs, beyond those in struct python_layout. `make test-pythons`
 * checks them against each version's headers.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/cursor.h"
#include "lib/runtime/python/layout.h"

#define ASYNCIO_OLDEST_MINOR 11
/* From this version on, native tasks are in linked lists rather than in a WeakSet. */
#define ASYNCIO_FIRST_MINOR_WITH_LISTS 14
/* How much of _PyRuntime asyncio_offsets_for needs. */
#define ASYNCIO_RUNTIME_SPAN 1024
#define ASYNCIO_TASK_SIZE_LIMIT 512

/* These count from the end of an object's header, whose size depends on the build. */
enum {
    TYPE_NAME = 8,
    TYPE_SIZE = 16,
    TYPE_ITEM_SIZE = 24,
    TYPE_FLAGS = 152,
    TYPE_MEMBERS = 224,
    TYPE_BASE = 240,
    MODULE_DICT = 0,
    DICT_KEYS = 16,
    DICT_VALUES = 24,
    SET_USED = 8,
    SET_MASK = 16,
    SET_TABLE = 24,
    WEAK_REFERENCE_OBJECT = 0,
    TASK_LOOP = 0,
};

/* These are of structs that have no such header. */
enum {
    KEYS_INDEX_BYTES_LOG = 9,
    KEYS_KIND = 10,
    KEYS_ENTRY_COUNT = 24,
    KEYS_INDICES = 32,
    MEMBER_OFFSET = 16,
    MEMBER_SIZE = 40,
};

#define TYPE_HAS_INLINE_VALUES (1U << 2)
#define TYPE_HAS_MANAGED_DICT (1U << 4)
/* Entries of this kind begin with a hash. The others have only a key and a value. */
#define KEYS_KIND_GENERAL 0

struct asyncio_offsets {
    uint16_t header_size;
    uint16_t interpreter_modules;
    /* Before 3.13, the thread state's dict, which holds the running loop. */
    uint16_t thread_loop;
    uint16_t type_shared_keys;
    /* The first value in a PyDictValues. */
    uint16_t values_first;
    /* How far before an instance the pointer to its managed dict is. */
    uint16_t instance_dict;
    /* From 3.14. It counts from the end of the header. */
    uint16_t module_state;

    uint16_t generator_state;
    uint16_t generator_frame;
    uint16_t frame_locals;
    /* Before 3.14 an index into the locals, and then a pointer. */
    uint16_t frame_stack_top;
    /* The awaited object's place on the value stack, where 1 is the top. */
    uint16_t awaited_depth;

    /* Values of `generator_state`. Before 3.13, the two states of suspension are one. */
    int8_t state_yielded;
    int8_t state_awaiting;

    /* Of _asyncio.Task, whose struct is in no header. From 3.14 the module describes it. */
    uint16_t task_size;
    uint16_t task_coroutine;
    uint16_t task_flag;
    uint16_t task_node;
    uint16_t interpreter_tasks;
    uint16_t thread_tasks;
};

/* `runtime` starts at _PyRuntime. Returns false if it makes no sense. */
bool asyncio_offsets_for(const struct python_layout *layout, struct cursor runtime,
                         struct asyncio_offsets *offsets);

/* From 3.14. Returns false, and changes nothing, unless the bytes are those of _AsyncioDebug. */
bool asyncio_offsets_add_lists(struct asyncio_offsets *offsets, struct cursor description,
                               uint64_t task_size);
