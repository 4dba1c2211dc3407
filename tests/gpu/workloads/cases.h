/* Declarations that the source files of the test program `cases` share. */
#pragma once

#include "tests/gpu/double/double.h"

/* It is found by its name. */
#define CASE(name) \
    void name(void); \
    __attribute__((noinline)) void name(void)

/* From the libcupti that the shim has loaded, or else from one that is loaded now. */
void *cupti_function(const char *name);

bool has_input(int milliseconds);
