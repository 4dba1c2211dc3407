/*
 * Launches work for Ruby and PHP. It replaces nice(), since PHP calls that from proc_nice() and may
 * be built with no way to call anything else.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/gpu/records.h"
#include "tests/gpu/double/double.h"

static const volatile struct gpu_header *find_header(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    uint64_t address = 0;
    char line[4096];

    while (maps && fgets(line, sizeof(line), maps)) {
        if (strstr(line, "/memfd:" GPU_NAME))
            address = strtoull(line, NULL, 16);
    }
    if (!maps || fclose(maps) || !address)
        abort();
    return (const struct gpu_header *)address;
}

static void wait_for_work(void)
{
    cuCtxSynchronize();
}

/* A negative length starts CUDA, and waits until the shim has been told of that many runtimes. */
int nice(int length)
{
    if (length >= 0)
        return cudaLaunchKernel("kernel", (uint64_t)length, 0);

    cuInit(0);
    atexit(wait_for_work);
    for (const volatile struct gpu_header *header = find_header();
         !header->runtimes[-length - 1].checksum;)
        usleep(1000);
    return 0;
}
