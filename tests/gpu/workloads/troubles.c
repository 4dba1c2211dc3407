/* The cases that launch nothing: they start CUDA, wait, report, or get in the shim's way. */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/gpu/records.h"
#include "tests/gpu/double/cupti.h"
#include "tests/gpu/workloads/cases.h"

void *cupti_function(const char *name)
{
    return dlsym(dlopen(CUDA_MAJOR == 12 ? "libcupti.so.12" : "libcupti.so.13", RTLD_NOW), name);
}

bool has_input(int milliseconds)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, milliseconds) > 0;
}

CASE(start)
{
    cuInit(0);
}

CASE(pause_here)
{
    char byte;

    cuCtxSynchronize();
    puts("ready");
    fflush(stdout);
    if (read(STDIN_FILENO, &byte, 1) < 0)
        abort();
}

/* Uses a little CPU, so as to be sampled, until its input has a line. */
CASE(spin_here)
{
    puts("ready");
    fflush(stdout);
    while (!has_input(20)) {
        for (uint64_t end = double_now() + 1500000; double_now() < end;)
            continue;
    }
}

CASE(stay)
{
    has_input(-1);
}

/* The child lasts as long as we do. */
CASE(fork_loader)
{
    if (fork() > 0)
        return;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;)
        pause();
}

/* Runs this program again as a child, with no shim. */
CASE(spawn_unshimmed)
{
    if (fork() > 0)
        return;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execle("/proc/self/exe", "spawned", "start", "spin_here", NULL, (char *[]){NULL});
    abort();
}

static bool ask(const char *name)
{
    return ((bool (*)(void))cupti_function(name))();
}

CASE(tell)
{
    printf("subscribed %d recording %d\n", ask("double_has_subscriber"),
           ask("double_is_recording"));
    fflush(stdout);
}

/* Given before CUDA starts, it tells after the shim has stopped. */
CASE(tell_at_exit)
{
    atexit(tell);
}

CASE(until_unsubscribed)
{
    while (ask("double_has_subscriber"))
        usleep(10000);
}

CASE(until_recording)
{
    while (!ask("double_is_recording"))
        usleep(10000);
    usleep(10000);
}

CASE(load_shim)
{
    if (!dlopen(getenv("SHIM"), RTLD_NOW))
        abort();
}

CASE(fail)
{
    ((void (*)(int))cupti_function("double_fail"))(999);
}

static void lend(uint8_t **buffer, size_t *size, size_t *record_limit)
{
    *buffer = malloc(*size = 4096);
    *record_limit = 0;
}

static size_t kernels_received;

static void receive(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    int (*next)(uint8_t *, size_t, void **) = cupti_function("cuptiActivityGetNextRecord");

    (void)context, (void)stream, (void)size;
    for (void *record = NULL; next(buffer, used, &record) == 0;)
        kernels_received += *(uint32_t *)record == KIND_KERNEL;
}

static void flush(uint32_t flags)
{
    ((int (*)(uint32_t))cupti_function("cuptiActivityFlushAll"))(flags);
}

/* As PyTorch's profiler does, but through dlsym, so that even a preloaded shim cannot see it. */
CASE(take_buffers)
{
    cuCtxSynchronize();
    flush(0);
    ((int (*)(request_callback, complete_callback))cupti_function(
        "cuptiActivityRegisterCallbacks"))(lend, receive);
}

CASE(enable_kernels)
{
    ((int (*)(uint32_t))cupti_function("cuptiActivityEnable"))(KIND_KERNEL);
}

/* Too few for the shim to be suspicious before it stops, and over several of its ticks. */
CASE(launch_a_few)
{
    for (int i = 0; i < 5; i++, usleep(100000))
        cuLaunchKernel("theirs", 1, 0);
}

/* It launches until the shim has stood down, and once more. */
CASE(launch_until_alone)
{
    size_t launches = 0;

    for (bool is_last = false; !is_last; launches++, usleep(2000)) {
        is_last = !ask("double_has_subscriber");
        cuLaunchKernel("theirs", 1, 0);
    }

    flush(1);
    printf("the other tool got %s\n", kernels_received == launches ? "all" : "less");
}

static void call_tool(const char *name)
{
    ((void (*)(void))dlsym(dlopen("libtool.so", RTLD_NOW | RTLD_LOCAL), name))();
    fflush(stdout);
}

#define TOOL_CASE(name) \
    CASE(tool_##name) \
    { \
        call_tool(#name); \
    }

TOOL_CASE(subscribe)
TOOL_CASE(subscribe_by_name)
TOOL_CASE(enable)
TOOL_CASE(register_buffers)
TOOL_CASE(report)

static struct gpu_header *find_buffer(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];

    while (fgets(line, sizeof(line), maps) && !strstr(line, "/memfd:" GPU_NAME))
        continue;
    fclose(maps);
    return (struct gpu_header *)strtoull(line, NULL, 16);
}

static void wait_until_dormant_is(bool is_dormant)
{
    const struct gpu_header *header = find_buffer();

    while ((header->state == GPU_SHIM_DORMANT) != is_dormant)
        usleep(10000);
}

CASE(until_dormant)
{
    wait_until_dormant_is(true);
}

CASE(until_read)
{
    const struct gpu_header *header = find_buffer();

    while (!header->readers[0].owner)
        usleep(10000);
}

/* Has libreadout.so start to read. */
CASE(wake)
{
    ((void (*)(void))dlsym(RTLD_DEFAULT, "readout_start"))();
    wait_until_dormant_is(false);
}

/* Long enough for the shim to look for a refused tool at the next launch. */
CASE(rest)
{
    usleep(20000);
}

/* Many records wait behind one kernel, for longer than the shim's patience with silence. */
CASE(queue_behind_long_kernel)
{
    cuLaunchKernel("long", 3500000000, 0);
    for (int i = 0; i < 200; i++, usleep(1000))
        cuLaunchKernel("queued", 1, 0);
    cuCtxSynchronize();
}

static uint64_t next_random(void)
{
    static uint64_t seed = 1;

    seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return seed ^ seed >> 32;
}

/* As a stray write might: everything, header included. */
CASE(scribble)
{
    uint64_t *words = (uint64_t *)find_buffer();

    for (size_t i = 0; i < GPU_BUFFER_SIZE / sizeof(*words); i++)
        words[i] = next_random();
}

/* Records that are framed well, and hold nonsense. */
CASE(garble)
{
    struct gpu_header *header = find_buffer();
    uint64_t *ring = (uint64_t *)((char *)header + GPU_HEADER_SIZE);

    for (int i = 0; i < 20000; i++) {
        uint64_t size = 8 + next_random() % 12 * 8;
        uint64_t position = atomic_fetch_add(&header->head, size);
        uint64_t *record = &ring[position % GPU_RING_SIZE / 8];

        for (size_t word = 1; word < size / 8; word++)
            record[word] = i % 2 ? next_random() : next_random() % 4;
        __atomic_store_n(record, gpu_record_word(position, 1 + next_random() % 7, size),
                         __ATOMIC_RELEASE);
    }
}

/* Makes a buffer as the shim would, but unsealed, and keeps shrinking it. */
static void offer_buffer(uint32_t version)
{
    struct gpu_header header = {GPU_MAGIC, version, GPU_SHIM_RECORDING};
    int file = memfd_create(GPU_NAME, MFD_CLOEXEC);

    if (mmap(NULL, GPU_BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) == MAP_FAILED)
        abort();
    puts("ready");
    fflush(stdout);

    while (write(file, &header, sizeof(header)) > 0 && !ftruncate(file, GPU_BUFFER_SIZE) &&
           !prctl(PR_SET_NAME, GPU_NAME) && !has_input(100) && !ftruncate(file, 0))
        lseek(file, 0, SEEK_SET);
}

CASE(offer_shrinking_buffer)
{
    offer_buffer(GPU_VERSION);
}

CASE(offer_newer_buffer)
{
    offer_buffer(GPU_VERSION + 1);
}
