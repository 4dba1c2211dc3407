/* Variables that release what they own when they go out of scope. TAKE marks each handover. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(cleanup_memory)
#define AUTO_CLOSE CLEANUP(cleanup_descriptor)
#define AUTO_FCLOSE CLEANUP(cleanup_stream)

#define TAKE(pointer) \
    ({ \
        __auto_type taken = (pointer); \
        (pointer) = NULL; \
        taken; \
    })

#define TAKE_DESCRIPTOR(descriptor) \
    ({ \
        int taken = (descriptor); \
        (descriptor) = -1; \
        taken; \
    })

static inline void cleanup_memory(void *address)
{
    free(*(void **)address);
}

/* Any negative value means "none", so a variable may hold a negative errno. */
static inline void cleanup_descriptor(int *descriptor)
{
    int saved = errno;

    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = saved;
}

static inline void cleanup_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}
