/*
 * The global state that every BPF program shares with the collector: the settings, the controls,
 * the counters and the ring buffer.
 */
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
