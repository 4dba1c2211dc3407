/*
 * A test double of NVIDIA's driver, runtime and CUPTI, built as three libraries with the real
 * names. The devices are only clocks: each piece of work takes as long as the caller says. CUPTI's
 * interface is the real one, declared independently of the shim's declarations. The interfaces of
 * the driver and the runtime are simplified.
 *
 * Environment variables change its behaviour:
 *
 * - DOUBLE_CUPTI=busy: another tool holds the subscription.
 * - DOUBLE_CUPTI=forced: all records are held back until a forced flush.
 * - DOUBLE_CUPTI=hung: a forced flush never returns.
 * - DOUBLE_CUPTI=unlimited: maxNumRecords is ignored.
 * - DOUBLE_IDS=nested: a runtime call and the driver call within it get different ids.
 * - DOUBLE_OLD_DRIVER=1: the driver is one for CUDA 12.
 * - DOUBLE_DEVICE=N: it maps /dev/nvidiaN.
 * - DOUBLE_VERSION: replaces CUPTI's version, which is 24 (12.6) or 130200.
 *
 * Each version has the bugs that NVIDIA's release notes list for it. The notes do not say when a
 * bug strikes, so the test double assumes the following. Before 130101, a graph's work has the id
 * of the call before its own, once a tool has subscribed again or has enabled kernels again. Before
 * 130001, disabling kernels always deadlocks, and a flush crashes if it overlaps another.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DEVICE_COUNT 2
/* A stream's number also gives its device. */
#define STREAMS_PER_DEVICE 8

enum {
    DRIVER_API = 1,
    RUNTIME_API = 2
};
enum {
    KIND_COPY = 1,
    KIND_MEMSET = 2,
    KIND_DEVICE = 8,
    KIND_KERNEL = 10,
    KIND_PEER_COPY = 22
};
enum {
    HOST_TO_DEVICE = 1,
    DEVICE_TO_HOST = 2,
    PEER_TO_PEER = 10
};

/* Times are monotonic, or 0. */
struct work {
    uint32_t kind;
    uint32_t copy_kind;
    const char *name;
    uint64_t begin;
    uint64_t end;
    uint32_t stream;
    uint32_t correlation;
    uint32_t runtime_correlation;
    bool is_from_graph;
};

int cuInit(unsigned flags);
int cuDriverGetVersion(int *version);
int cuDeviceGetCount(int *count);
int cuDeviceGet(int *device, int ordinal);
int cuDeviceGetUuid_v2(uint8_t *uuid, int device);
int cuCtxSynchronize(void);
int cuLaunchKernel(const char *name, uint64_t duration, uint32_t stream);
int cuMemcpyHtoDAsync(uint64_t duration, uint32_t stream);
int cuMemcpyDtoHAsync(uint64_t duration, uint32_t stream);
int cuMemcpyPeerAsync(uint64_t duration, uint32_t stream);
int cuMemsetD8Async(uint64_t duration, uint32_t stream);
/* There is one graph, which each capture replaces. */
int cuStreamBeginCapture(void);
int cuStreamEndCapture(void);
int cuGraphLaunch(uint32_t stream);

int cudaLaunchKernel(const char *name, uint64_t duration, uint32_t stream);
int cudaMemcpyAsync(uint64_t duration, uint32_t stream);
int cudaMemsetAsync(uint64_t duration, uint32_t stream);
int cudaGraphLaunch(uint32_t stream);
int nvtxRangePushA(const char *text);
int nvtxRangePop(void);

/* Between the libraries. */
struct tracer {
    void (*call)(uint32_t domain, uint32_t id, bool is_exit, uint32_t correlation);
    void (*work)(const struct work *work);
};

void double_set_tracer(const struct tracer *tracer);
uint32_t double_enter(uint32_t domain, uint32_t id);
int double_leave(uint32_t domain, uint32_t id, uint32_t correlation);

/* For tests. The first two let a launch and its record come apart. */
void double_launch_without_record(uint32_t correlation);
void double_record(const char *name, uint64_t begin, uint64_t end, uint32_t correlation);
void double_set_next_correlation(uint32_t correlation);
uint64_t double_now(void);

/* For tests, in libcupti. While it is muted it does all of its own work, but calls no tool. */
bool double_has_subscriber(void);
bool double_is_recording(void);
void double_mute(bool is_muted);
void double_drop_records(unsigned count);
void double_fail(int error);
