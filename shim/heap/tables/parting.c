#include "shim/heap/tables/parting.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "shim/heap/tables/store.h"

/* A process that has allocated this much since is not exiting. */
#define CARRYING_ON_SIZE (64U << 20)

static uint64_t allocated_before;

void parting_note(void)
{
    struct timespec now = {0};

    /* Another preloaded library may have replaced clock_gettime. */
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
    sites_note_parting(store, (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec);
    allocated_before = store->header->amounts[HEAP_ALLOCATED].bytes;
}

void parting_review(void)
{
    struct heap_header *header = store->header;

    if (header->parted_at && header->state == HEAP_RUNNING &&
        header->amounts[HEAP_ALLOCATED].bytes > allocated_before + CARRYING_ON_SIZE)
        header->parted_at = 0;
}
