/* Tells a program's own code from its libraries', its runtime's and the kernel's. */
#pragma once

#include "lib/profile/profile.h"

/* A pattern for the code of a script that is in no function. */
#define TOP_LEVEL_FUNCTIONS "<module>|<main>|<top (required)>|{main}"

/* In order of how much a function tells someone who knows the program. */
enum code_origin {
    /* The scheduler, and the ways into the kernel and out of it. Every wait has these. */
    ORIGIN_SCHEDULER,
    /* A marker, or work on a GPU. */
    ORIGIN_NOTE,
    ORIGIN_KERNEL,
    /* The C and C++ libraries and the loader. */
    ORIGIN_SYSTEM,
    /* An interpreter, a virtual machine, or the standard library of Go, Rust or C++. */
    ORIGIN_NATIVE_STANDARD,
    ORIGIN_NATIVE_PACKAGE,
    ORIGIN_NATIVE_OWN,
    /* These three are managed code. */
    ORIGIN_STANDARD,
    ORIGIN_PACKAGE,
    ORIGIN_OWN,
};

/* For a native frame, the origin that its file gives it. Its symbols may lower that. */
enum code_origin origin_of_module(const char *path);
enum code_origin origin_of_native_function(const char *name, const char *file);

/* `module` names the runtime. */
enum code_origin origin_of_managed_function(const char *module, const char *name, const char *file);
enum code_origin origin_of_kernel_function(const char *name);

static inline bool origin_is_own(enum code_origin origin)
{
    return origin == ORIGIN_OWN || origin == ORIGIN_NATIVE_OWN;
}

static inline bool origin_is_managed(enum code_origin origin)
{
    return origin >= ORIGIN_STANDARD;
}
