/* Finds where a Go program keeps its goroutines, and where the members of one are. */
#pragma once

#include "lib/unwind/source.h"

/* Offsets in the runtime's struct g that no version has moved. */
#define GO_G_STACK_LOW 0
#define GO_G_STACK_HIGH 8
#define GO_G_THREAD 48
#define GO_G_SAVED_SP 56
#define GO_G_SAVED_PC 64
/* A goroutine that has been parked has its own address here. */
#define GO_G_SELF 72

/* These count from the layout's `stack_top`, which is the member stktopsp. */
#define GO_G_STATUS 16
#define GO_G_ID 24
/* This much includes trackingSeq, which counts the times that the goroutine has stopped running. */
#define GO_G_TAIL_SIZE 80

#define GO_G_SIZE_LIMIT 256

struct go_layout {
    /* The ELF address of runtime.allgs: a pointer, a length and a capacity. */
    uint64_t goroutines;
    uint32_t stack_top;
};

/* A version that is newer than all known ones gets the newest layout, which the caller must check.
 */
bool go_layout_find(const struct unwind_source *source, struct go_layout *layout);
