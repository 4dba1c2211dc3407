/* Asks glibc where a thread's stack is, which may allocate and take the thread's lock. */
#include "shim/common/stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/arch/arch.h"

static void find_stack(struct own_stack *stack)
{
    pthread_attr_t attributes;
    void *begin;
    size_t size;

    stack->is_sought = true;
    if (pthread_getattr_np(pthread_self(), &attributes))
        return;

    if (pthread_attr_getstack(&attributes, &begin, &size) == 0) {
        stack->limit = (uintptr_t)begin;
        stack->reached = stack->end = (uintptr_t)begin + size;
    }
    pthread_attr_destroy(&attributes);
}

uint64_t stack_measure_live(struct own_stack *stack, uint64_t sp)
{
    uint64_t page = sp & -ARCH_PAGE_SIZE;

    if (!stack->is_sought)
        find_stack(stack);
    if (sp < stack->limit || sp >= stack->end)
        return 0;

    /* Other memory may lie where the main stack has yet to grow. This fails at the hole between. */
    if (sp < stack->reached) {
        if (syscall(SYS_msync, page, stack->reached - page, MS_ASYNC))
            return 0;
        stack->reached = page;
    }
    return (stack->end - sp) & -ARCH_WORD;
}
