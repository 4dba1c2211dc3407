/* Stands in for a framework's native code, for Python to call. */
#include <pthread.h>
#include <unistd.h>

#include "tests/gpu/double/double.h"

void framework_matmul(uint64_t duration);
void framework_run_backward(uint64_t duration);
void framework_run_hook(void (*hook)(void));

static __attribute__((noinline)) void blas_gemm(uint64_t duration)
{
    cudaLaunchKernel("_Z4gemmIfEvPKT_S2_PS0_", duration, 0);
}

void framework_matmul(uint64_t duration)
{
    blas_gemm(duration);
}

static void *engine_thread(void *duration)
{
    framework_matmul((uintptr_t)duration);
    return NULL;
}

static void *hook_thread(void *hook)
{
    pthread_setname_np(pthread_self(), "pt_autograd_0");
    ((void (*)(void))hook)();
    return NULL;
}

static void run_and_wait(void *(*function)(void *), void *argument)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, function, argument) == 0)
        pthread_join(thread, NULL);
}

void framework_run_backward(uint64_t duration)
{
    run_and_wait(engine_thread, (void *)duration);
}

void framework_run_hook(void (*hook)(void))
{
    run_and_wait(hook_thread, hook);
}
