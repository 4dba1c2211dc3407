/* What every part of a capture shares: the ring to the collector, and the contexts. */
#pragma once

#include "bpf/abi.h"
#include "bpf/kernel.h"

/* A timer can interrupt any other capture on its CPU, so each context has its own scratch space. */
enum capture_context {
    CAPTURE_TIMER,
    CAPTURE_CONTEXT_COUNT,
};

/* The collector sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");
