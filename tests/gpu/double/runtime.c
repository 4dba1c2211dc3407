/* libcudart.so.12 or .13, as CUDA_MAJOR says. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/gpu/double/double.h"

#ifndef CUDA_MAJOR
#define CUDA_MAJOR 13
#endif

#define TRACED(id, call) \
    ({ \
        uint32_t correlation = double_enter(RUNTIME_API, id); \
        (call); \
        double_leave(RUNTIME_API, id, correlation); \
    })

int cudaLaunchKernel(const char *name, uint64_t duration, uint32_t stream)
{
    return TRACED(CUDA_MAJOR == 12 ? 211 : 505, cuLaunchKernel(name, duration, stream));
}

int cudaMemcpyAsync(uint64_t duration, uint32_t stream)
{
    return TRACED(41, cuMemcpyHtoDAsync(duration, stream));
}

int cudaMemsetAsync(uint64_t duration, uint32_t stream)
{
    return TRACED(51, cuMemsetD8Async(duration, stream));
}

int cudaGraphLaunch(uint32_t stream)
{
    return TRACED(311, cuGraphLaunch(stream));
}

/* NVTX, which is compiled into whatever uses it, and finds a tool at its first call. */
static void (*functions[16])(void);

static int get_functions(int module, void (****places)(void), unsigned *count)
{
    static void (**list[16])(void);

    for (int i = 1; i < 16; i++)
        list[i] = &functions[i];
    *places = list;
    *count = 16;
    return module == 1;
}

static const void *get_table(uint32_t id)
{
    static const struct {
        size_t size;
        void *get_functions;
    } table = {sizeof(table), get_functions};

    return id == 1 ? &table : NULL;
}

static void find_tool(void)
{
    const char *path = getenv("NVTX_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*inject)(void *) = tool ? dlsym(tool, "InitializeInjectionNvtx2") : NULL;

    if (inject)
        inject(get_table);
}

int nvtxRangePushA(const char *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_tool);
    return functions[9] ? ((int (*)(const char *))functions[9])(text) : -2;
}

int nvtxRangePop(void)
{
    return functions[11] ? ((int (*)(void))functions[11])() : -2;
}
