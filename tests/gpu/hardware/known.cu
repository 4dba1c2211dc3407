/*
 * Launches known work on a real GPU, times each group with CUDA events, and prints for each a line:
 * the function that launched it, and its nanoseconds. Every piece is long beside a launch's
 * latency, and all of a group is queued before it starts, so the events see little but the work.
 *
 * With the argument "late" it first lets the shim go dormant and wakes it. With "cost" it lets it
 * go dormant, and prints instead the nanoseconds that an empty launch takes.
 */
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define CHECK(call) \
    do { \
        if (int error = (call)) { \
            fprintf(stderr, "%s: error %d\n", #call, error); \
            exit(1); \
        } \
    } while (0)

/* The loader can name it, and it keeps its frame. */
#define CALLER extern "C" __attribute__((noinline, visibility("default"))) void

constexpr size_t SIZE = 256 << 20;
constexpr long long CYCLES = 1000000;
constexpr unsigned SECONDS_TO_DORMANCY = 5;

static cudaStream_t stream;
static cudaGraphExec_t graph;
static void *device_memory;
static void *host_memory;

template <int TIMES> __global__ void spin(long long cycles)
{
    for (long long end = clock64() + TIMES * cycles; clock64() < end;)
        continue;
}

static void spin_times(int count)
{
    for (int i = 0; i < count; i++)
        spin<1><<<1, 1, 0, stream>>>(CYCLES);
    CHECK(cudaGetLastError());
}

/* Two callers of one kernel through one path. */
CALLER launch_few()
{
    spin_times(50);
    CHECK(cudaGetLastError());
}

CALLER launch_many()
{
    spin_times(150);
    CHECK(cudaGetLastError());
}

CALLER launch_by_driver()
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    auto launch = reinterpret_cast<decltype(&cuLaunchKernel)>(dlsym(driver, "cuLaunchKernel"));
    long long cycles = CYCLES;
    void *arguments[] = {&cycles};
    cudaFunction_t function;

    CHECK(cudaGetFuncBySymbol(&function, reinterpret_cast<const void *>(spin<2>)));
    for (int i = 0; i < 50; i++)
        CHECK(launch(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
}

CALLER capture_graph()
{
    cudaGraph_t captured;

    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    spin_times(200);
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiateWithFlags(&graph, captured, 0));
}

CALLER replay_graph()
{
    for (int i = 0; i < 3; i++)
        CHECK(cudaGraphLaunch(graph, stream));
}

CALLER copy_to_device()
{
    for (int i = 0; i < 10; i++)
        CHECK(cudaMemcpyAsync(device_memory, host_memory, SIZE, cudaMemcpyHostToDevice, stream));
}

CALLER set_memory()
{
    for (int i = 0; i < 100; i++)
        CHECK(cudaMemsetAsync(device_memory, i, 4 * SIZE, stream));
}

CALLER launch_in_thread()
{
    spin_times(70);
    CHECK(cudaGetLastError());
}

static void measure(const char *name, void (*launch)())
{
    cudaEvent_t begin;
    cudaEvent_t end;
    float milliseconds;

    CHECK(cudaEventCreate(&begin));
    CHECK(cudaEventCreate(&end));
    spin<100><<<1, 1, 0, stream>>>(CYCLES);
    CHECK(cudaEventRecord(begin, stream));
    launch();
    CHECK(cudaEventRecord(end, stream));
    CHECK(cudaEventSynchronize(end));
    CHECK(cudaEventElapsedTime(&milliseconds, begin, end));
    printf("%s %.0f\n", name, milliseconds * 1e6);
}

#define MEASURE(launch) measure(#launch, launch)

/* The best of several rounds, since whatever disturbs one only adds to it. */
CALLER timed_work()
{
    constexpr int COUNT = 20000;
    double best = 1e18;

    for (int round = 0; round < 10; round++) {
        auto begin = std::chrono::steady_clock::now();

        for (int i = 0; i < COUNT; i++)
            spin<1><<<1, 1, 0, stream>>>(0);
        CHECK(cudaStreamSynchronize(stream));

        std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - begin;
        best = std::min(best, taken.count() / COUNT);
    }
    printf("%.0f\n", best);
}

static void wake_shim()
{
    reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "readout_start"))();
    sleep(1);
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    int status;

    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&device_memory, 4 * SIZE));
    CHECK(cudaMallocHost(&host_memory, SIZE));

    /* A kernel is loaded at its first launch, which would stall a group. */
    spin<1><<<1, 1, 0, stream>>>(1);
    spin<2><<<1, 1, 0, stream>>>(1);
    capture_graph();
    CHECK(cudaGraphLaunch(graph, stream));

    if (*mode)
        sleep(SECONDS_TO_DORMANCY);
    if (strcmp(mode, "cost") == 0) {
        timed_work();
        return 0;
    }
    if (strcmp(mode, "late") == 0)
        wake_shim();

    MEASURE(launch_few);
    MEASURE(launch_many);
    MEASURE(launch_by_driver);
    MEASURE(replay_graph);
    MEASURE(copy_to_device);
    MEASURE(set_memory);
    std::thread([] { MEASURE(launch_in_thread); }).join();

    /* A child that is forked after CUDA has started must be able to leave. */
    fflush(stdout);
    if (fork() == 0) {
        alarm(20);
        exit(0);
    }
    return wait(&status) < 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM);
}
