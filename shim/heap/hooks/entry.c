/*
 * libsmolder-heap.so: the process's start, its forks and its exit. Like the GPU shim, it never
 * aborts, hangs or prints. It starts no thread and keeps no descriptor.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "shim/heap/gate.h"
#include "shim/heap/hooks/next.h"
#include "shim/heap/symbols.h"
#include "shim/heap/tables/parting.h"
#include "shim/heap/tables/store.h"

/* NOLINTBEGIN: glibc's own names, which musl lacks. */
extern void *__dso_handle;
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *library)
    __attribute__((weak));
int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
                      void *library) __attribute__((weak));
#pragma weak on_exit
/* NOLINTEND */

/* Calls a function inside the gate. Entering it first makes the process's buffer. */
static void run_inside(void (*function)(uint32_t), uint32_t argument)
{
    struct interlude interlude;

    if (!gate_begin(&interlude))
        return;

    if (gate_enter()) {
        function(argument);
        gate_leave();
    }
    gate_end(&interlude);
}

static void note_problems(uint32_t problems)
{
    store_note_problem(problems);
}

static void begin_child(void)
{
    countdown_restart();
    run_inside(note_problems, 0);
}

static void note_state(uint32_t state)
{
    /* A child's first buffer has its parent's blocks, and perhaps no sample of its own. */
    if (store->header->amounts[HEAP_LIVE].bytes)
        store_await_reader();
    if (!store->header->parted_at)
        parting_note();
    store->header->state = state;
}

static void note_exit(enum heap_state state)
{
    if (gate_is_owner())
        run_inside(note_state, state);
}

/* The process counts as running until its exit handlers have, since one of them may crash. */
static void begin_exit(void *unused)
{
    (void)unused;
    note_exit(HEAP_RUNNING);
}

static void finish_exit(int status, void *unused)
{
    (void)unused;
    note_exit(status == EXIT_SUCCESS ? HEAP_EXITED : HEAP_FAILED);
}

EXPORTED void exit(int status)
{
    next_prepare();
    begin_exit(NULL);
    next.exit(status);
    __builtin_unreachable();
}

EXPORTED void quick_exit(int status)
{
    next_prepare();
    finish_exit(status, NULL);
    next.quick_exit(status);
    __builtin_unreachable();
}

EXPORTED void _exit(int status)
{
    next_prepare();
    finish_exit(status, NULL);
    next._exit(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status) __attribute__((alias("_exit")));

/* The program may have its own malloc, or an allocator may come first in LD_PRELOAD. */
static bool is_bypassed(void)
{
    const struct link_map *library = modules_program();
    void *(*allocate)(size_t);
    size_t left = countdown_left;

    while (!(allocate = symbols_find_in(library, "malloc")))
        library = library->l_next;
    if (symbols_is_shim(library))
        return false;

    /* It may be a wrapper that calls the next one. */
    countdown_left = SIZE_MAX;
    void *block = allocate(1);
    bool is_unseen = *(volatile size_t *)&countdown_left == SIZE_MAX;

    countdown_left = left;
    ((void (*)(void *))symbols_find_in(library, "free") ?: free)(block);
    return is_unseen;
}

__attribute__((constructor)) static void begin(void)
{
    next_prepare();

    uint32_t problems = countdown_configure() ? 0 : HEAP_HAS_BAD_INTERVAL;
    run_inside(note_problems, problems | (is_bypassed() ? HEAP_IS_BYPASSED : 0));

    /* After main returns, exit destroys the thread's variables before it calls any handler. */
    if (__cxa_thread_atexit_impl && __register_atfork && on_exit) {
        __cxa_thread_atexit_impl(begin_exit, NULL, &__dso_handle);
        __register_atfork(NULL, NULL, begin_child, NULL);
        on_exit(finish_exit, NULL);
    }
}
