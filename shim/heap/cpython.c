#include "shim/heap/cpython.h"

#include <stdatomic.h>

#include "shim/common/interpreter.h"
#include "shim/common/memory.h"
#include "shim/heap/symbols.h"

static const struct link_map *_Atomic home;
static struct module code;
static struct interpreter found;

static _Atomic enum life {
    LIFE_STARTING,
    LIFE_RUNNING,
    LIFE_OVER,
} life;

static bool is_in_interpreter(uint64_t address)
{
    return address - code.begin < code.end - code.begin;
}

/* A program that embeds the library may have its own copy of a variable. */
static void *look_up(void *library, const char *name)
{
    return symbols_find_in(modules_program(), name) ?: symbols_find_in(library, name);
}

void *cpython_find(const char *name)
{
    return look_up((void *)home, name);
}

bool cpython_meet(const struct module *module)
{
    const struct link_map *none = NULL;

    if (!home && symbols_find_in(module->library, "Py_IsInitialized") &&
        atomic_compare_exchange_strong(&home, &none, module->library)) {
        code = *module;
        if (interpreter_describe(look_up, (void *)module->library, &found) &&
            interpreter_count_frees(&found.process))
            interpreter = &found;
    }
    return home == module->library;
}

void cpython_forget(const struct link_map *library)
{
    if (home != library)
        return;

    interpreter = NULL;
    life = LIFE_STARTING;
    home = NULL;
}

uint64_t cpython_own_state(const struct native_walk *walk)
{
    bool is_entered = walk->status != UNWIND_WHOLE;

    for (uint32_t i = 0; i < walk->count && !is_entered; i++)
        is_entered = is_in_interpreter(walk->frames[i].address);

    if (!is_entered || !interpreter)
        return 0;

    /* An interpreter that is ending frees the states of threads that are still running. */
    if (!found.is_alive())
        return life == LIFE_STARTING ? (uintptr_t)found.own_thread() : 0;
    if (life != LIFE_RUNNING)
        life = LIFE_RUNNING;
    return (uintptr_t)found.own_thread();
}

bool cpython_is_ending(const void *caller)
{
    return interpreter && is_in_interpreter((uintptr_t)caller) && !found.is_alive();
}

/* The loader frees some blocks after it has unmapped a library, and before we hear of that. */
bool cpython_has_begun_ending(void)
{
    return life == LIFE_RUNNING && memory_is_readable((uintptr_t)found.is_alive) &&
           !found.is_alive() && atomic_exchange(&life, LIFE_OVER) == LIFE_RUNNING;
}
