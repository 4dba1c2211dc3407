/*
 * Reserves space in the ring buffer, and reports why a reservation failed. Hardware events are
 * sampled in an NMI, where the kernel does not wait for the ring's lock. A reservation can
 * therefore fail even though the ring has space.
 *
 * Include this after the BPF helpers have been declared. The unit tests supply their own helpers.
 */
#pragma once

#include "bpf/abi.h"

/* Another CPU holds the lock for less than a try takes. Code that the NMI interrupted keeps it. */
#define RESERVE_TRY_LIMIT 4

/* On failure the reservation has been discarded. */
static inline __attribute__((always_inline)) bool ring_reserve(void *map, uint32_t ring_size,
                                                               uint32_t size,
                                                               struct bpf_dynptr *output,
                                                               enum ring_refusal *refusal)
{
    /* Trying again also covers a full ring that the collector drained before the query. */
    for (int i = 0; i < RESERVE_TRY_LIMIT; i++) {
        if (!bpf_ringbuf_reserve_dynptr(map, size, 0, output))
            return true;

        bpf_ringbuf_discard_dynptr(output, 0);
        if (bpf_ringbuf_query(map, BPF_RB_AVAIL_DATA) + size + 2 * BPF_RINGBUF_HDR_SZ > ring_size) {
            *refusal = RING_FULL;
            return false;
        }
    }
    *refusal = RING_BUSY;
    return false;
}
