/*
 * Whether each process that uses CUDA is being recorded and, if it is not, how the user can fix
 * that. The status contains no pointers, so it can be sent between processes.
 */
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"

#define GPU_STATUS_LIMIT 128

/* The keys appear in /status and /metrics. A state with no text is no problem. */
/* clang-format off */
#define GPU_STATES(X) \
    X(RECORDED, "recorded", NULL) \
    X(NO_SHIM, "no shim", \
      "uses CUDA without the shim; start it with CUDA_INJECTION64_PATH or LD_PRELOAD set to the " \
      "path of libsmolder-gpu.so") \
    X(NOT_LOADED, "shim not loaded", \
      "is set up to load the shim, but the driver could not load it; check that the path of " \
      "libsmolder-gpu.so exists for that process, in its container if it has one, and that the " \
      "process may read it") \
    X(TOO_LATE, "shimmed too late", \
      "loaded the shim after CUDA had started, or may not create the shim's 17 MiB memfd; start " \
      "it with CUDA_INJECTION64_PATH set to the path of libsmolder-gpu.so, and with a ulimit -f " \
      "that allows 17 MiB") \
    X(OFF, "off", "has SMOLDER_GPU=off; start it without that") \
    X(NO_LIBRARY, "no libcupti", \
      "found no libcupti that matches its driver; install CUPTI for its CUDA version " \
      "(nvidia-cuda-cupti from pip, or cuda-cupti), or set SMOLDER_CUPTI to the path of libcupti") \
    X(OTHER_TOOL, "another tool first", \
      "is not recorded, because another tool, such as Nsight or torch.profiler, took CUPTI " \
      "first; start it without that tool, or with KINETO_USE_DAEMON=1 if PyTorch takes CUPTI by " \
      "itself") \
    X(DISPLACED, "another tool took over", \
      "gave CUPTI up to another tool, such as torch.profiler, and is no longer recorded; " \
      "restart it without that tool, or with SMOLDER_GPU=off to leave the GPU to it") \
    X(REFUSED_TOOL, "another tool refused", \
      "is recorded, but another tool in it, such as torch.profiler, asked for CUPTI and got " \
      "nothing; to use that tool, start the process with SMOLDER_GPU=off, or with the shim in " \
      "LD_PRELOAD") \
    X(FAILED, "failed", \
      "could not be recorded; check that its libcupti matches its driver and GPU, or set " \
      "SMOLDER_CUPTI to the path of another libcupti") \
    X(CORRUPT, "corrupt buffer", \
      "has damaged the shim's buffer, so some of its GPU time is missing; look for a stray " \
      "memory write in the program, and restart it") \
    X(OTHER_VERSION, "other version", \
      "has a shim from another version of smolder; restart it with the libsmolder-gpu.so of this " \
      "version") \
    X(CROWDED, "too many profilers", "is being read by 4 other profilers; stop one of them") \
    X(MISSED, "ended too soon", \
      "ended before its GPU records could be read; make it run for longer, or reduce the load on " \
      "the host")
/* clang-format on */

#define GPU_STATE_ENUMERATOR(name, key, text) GPU_##name,

enum gpu_state {
    /* Not known to use CUDA. */
    GPU_UNKNOWN,
    GPU_STATES(GPU_STATE_ENUMERATOR) GPU_STATE_COUNT,
};

struct gpu_status {
    uint32_t pid;
    uint32_t user;
    uint32_t state;
    uint32_t has_ended;
    /* For GPU_FAILED, CUPTI's code or a negative errno. */
    int64_t error;
    char comm[16];
};

const char *gpu_state_key(enum gpu_state state);

/* Appends what is wrong and what to do, to follow the process's name. Nothing if all is well. */
void gpu_status_explain(const struct gpu_status *status, struct buffer *text);
