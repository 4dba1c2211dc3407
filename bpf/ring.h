/* What every part of a capture shares: the ring to the collector. */
#pragma once

#include "bpf/abi.h"
#include "bpf/kernel.h"

/* The collector sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");
