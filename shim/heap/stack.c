/*
 * Finds a thread's stack, and reads other memory, with no call that allocates, takes a lock or is
 * likely to be forbidden by a seccomp filter.
 */
#include "shim/common/stack.h"

#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/arch/arch.h"
#include "shim/common/memory.h"

/* Linux keeps at least this much free below the first stack. Deeper frames are only slower. */
#define REACH (128U << 20)

/* The first stack ends with the program's name, and any other with its thread's control block. */
static void find_end(struct own_stack *stack)
{
    bool is_first = syscall(SYS_gettid) == getpid();

    stack->is_sought = true;
    stack->end = (is_first ? getauxval(AT_EXECFN) : (uintptr_t)pthread_self()) & -ARCH_WORD;
    stack->reached = stack->end & -ARCH_PAGE_SIZE;
    stack->limit = stack->end > REACH ? stack->end - REACH : 0;
}

uint64_t stack_measure_live(struct own_stack *stack, uint64_t sp)
{
    if (!stack->is_sought)
        find_end(stack);

    /* A guard page lies between a stack and any other memory. */
    while (sp >= stack->limit && sp < stack->reached) {
        if (memory_is_readable(stack->reached - ARCH_PAGE_SIZE))
            stack->reached -= ARCH_PAGE_SIZE;
        else
            stack->limit = stack->reached;
    }
    return sp >= stack->limit && sp < stack->end ? (stack->end - sp) & -ARCH_WORD : 0;
}

/* The walker reads within one page, of a stack that the thread is running on. */
bool memory_fetch(void *destination, size_t size, uint64_t address)
{
    bool is_readable = memory_is_readable(address);

    if (is_readable)
        memcpy(destination, (const void *)address, size);
    else
        memset(destination, 0, size);
    return is_readable;
}
