/*
 * The hooks of mmap and its kin. Writable anonymous memory counts as allocated, unless it is an
 * allocator that maps it, whose blocks are counted instead.
 */
#include <stdarg.h>
#include <sys/mman.h>

#include "lib/arch/arch.h"
#include "lib/base/hash/mix.h"
#include "shim/heap/cpython.h"
#include "shim/heap/gate.h"
#include "shim/heap/hooks/next.h"
#include "shim/heap/hooks/pymalloc.h"
#include "shim/heap/symbols.h"
#include "shim/heap/tracker.h"

#define RECENT_BITS 12

/* Where some of the mappings that count begin. One that was not sampled may yet grow large. */
static _Atomic uint64_t recent[1U << RECENT_BITS];

static _Atomic uint64_t *recent_place(uint64_t address)
{
    return &recent[address * HASH_MULTIPLIER >> (64 - RECENT_BITS)];
}

static struct span span_of(const void *address, size_t size)
{
    return (struct span){(uintptr_t)address,
                         ((uintptr_t)address + size + ARCH_PAGE_SIZE - 1) & -ARCH_PAGE_SIZE};
}

static bool is_for_allocator(const void *caller)
{
    return gate_muted ||
           (uintptr_t)caller - next.allocator.begin < next.allocator.end - next.allocator.begin;
}

static void note_mapped(struct span span, bool is_shared)
{
    atomic_store_explicit(recent_place(span.begin), span.begin, memory_order_relaxed);
    tracker_note_mapped(span, is_shared);
}

static void note_unmapped(struct span span, uint64_t serial)
{
    if (*recent_place(span.begin) == span.begin)
        *recent_place(span.begin) = 0;
    tracker_note_unmapped(span, serial);
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    const void *caller = __builtin_return_address(0);

    next_prepare();
    if (is_for_allocator(caller))
        return next.mmap(address, size, protection, flags, file, offset);

    uint64_t serial = ranges_serial;
    void *result = next.mmap(address, size, protection, flags, file, offset);
    if (result == MAP_FAILED)
        return result;

    if (flags & MAP_FIXED)
        note_unmapped(span_of(result, size), serial);
    if ((flags & MAP_ANONYMOUS) && !pymalloc_takes_mapping(caller) && (protection & PROT_WRITE))
        note_mapped(span_of(result, size), flags & MAP_SHARED);
    return result;
}

EXPORTED void *mmap64(void *address, size_t size, int protection, int flags, int file,
                      off64_t offset) __attribute__((alias("mmap")));

EXPORTED int munmap(void *address, size_t size)
{
    const void *caller = __builtin_return_address(0);

    /* It may be about to unmap the frames of a thread that is walking them. */
    if (cpython_is_ending(caller))
        gate_await_walkers();
    next_prepare();

    uint64_t serial = ranges_serial;
    int result = next.munmap(address, size);
    if (result == 0 && !is_for_allocator(caller))
        note_unmapped(span_of(address, size), serial);
    return result;
}

EXPORTED void *mremap(void *address, size_t old_size, size_t size, int flags, ...)
{
    struct span old = span_of(address, old_size);
    bool counts = old.begin && (*recent_place(old.begin) == old.begin || ranges_overlap(old));
    uint64_t serial = ranges_serial;
    va_list rest;

    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);

    next_prepare();
    void *result = next.mremap(address, old_size, size, flags, wanted);
    if (result == MAP_FAILED || is_for_allocator(__builtin_return_address(0)))
        return result;

    note_unmapped(old, serial);
    if (flags & MREMAP_FIXED)
        note_unmapped(span_of(result, size), serial);
    if (counts && old_size > 0)
        note_mapped(span_of(result, size), false);
    return result;
}
