/*
 * The shim's state for each thread that launches work or opens a range. Only that thread uses it.
 */
#pragma once

#include "shim/common/native.h"
#include "shim/common/python.h"
#include "shim/gpu/chains.h"
#include "shim/gpu/ranges.h"
#include "shim/gpu/waiter.h"

#define THREAD_NAME_SIZE 16

/* Most of it is never touched, and so takes no memory. */
struct thread {
    uint32_t id;
    char name[THREAD_NAME_SIZE];
    uint64_t named_at;

    /* The call that it is in, as the runtime API may call the driver's. */
    unsigned depth;
    unsigned subscription;
    struct gpu_launch launch;
    /* When to look again for a tool that CUPTI has refused. */
    uint64_t next_refusal_check;

    struct ranges ranges;
    struct own_stack stack;
    struct native_walk native;
    struct memo native_memo;
    struct own_python python;
    struct memo python_memo;
    struct waiter waiter;
    struct own_chains chains;
};

/* Returns whether threads can have one. It may be called more than once. */
bool threads_init(void);

/* The calling thread's, or NULL if there is no memory for it. */
struct thread *thread_own(void);

/* Brings `id` and `name` up to date, if they have not been lately. */
void thread_identify(struct thread *thread, uint64_t now);
