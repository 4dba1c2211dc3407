/* What every program shares with the collector: its settings, its counters and the ring. */
#pragma once

#include "bpf/abi.h"
#include "bpf/kernel.h"

const volatile struct sampler_settings settings;
struct sampler_controls controls;
struct sampler_counters counters;

/* The collector sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");
