/*
 * The CUDA functions that the shim traces, by CUPTI's callback id. A test checks the ids by name
 * against the real headers.
 */
#pragma once

#include <stdint.h>

#define CALL_ID_LIMIT 1024

enum call_kind {
    CALL_IGNORED,
    CALL_KERNEL,
    CALL_GRAPH,
    /* A copy or a memset, and several copies. */
    CALL_TRANSFER,
    CALL_BATCH,
    CALL_BEGIN_CAPTURE,
    CALL_END_CAPTURE,
};

/* clang-format off */
static const uint8_t driver_calls[CALL_ID_LIMIT] = {
    [115 ... 117] = CALL_KERNEL, [307] = CALL_KERNEL, [442] = CALL_KERNEL,
    [477 ... 478] = CALL_KERNEL, [480] = CALL_KERNEL, [652 ... 653] = CALL_KERNEL,
    [828 ... 829] = CALL_KERNEL,
    [514 ... 515] = CALL_GRAPH, [819] = CALL_GRAPH,
    [43] = CALL_TRANSFER, [45] = CALL_TRANSFER, [47] = CALL_TRANSFER, [49] = CALL_TRANSFER,
    [51] = CALL_TRANSFER, [53 ... 58] = CALL_TRANSFER, [60] = CALL_TRANSFER, [62] = CALL_TRANSFER,
    [64] = CALL_TRANSFER, [66 ... 69] = CALL_TRANSFER, [71] = CALL_TRANSFER, [73] = CALL_TRANSFER,
    [75] = CALL_TRANSFER, [77] = CALL_TRANSFER, [79] = CALL_TRANSFER, [81] = CALL_TRANSFER,
    [216] = CALL_TRANSFER, [218] = CALL_TRANSFER, [220] = CALL_TRANSFER, [222] = CALL_TRANSFER,
    [224] = CALL_TRANSFER, [226] = CALL_TRANSFER, [248 ... 254] = CALL_TRANSFER,
    [276 ... 293] = CALL_TRANSFER, [305 ... 306] = CALL_TRANSFER, [318 ... 321] = CALL_TRANSFER,
    [397 ... 416] = CALL_TRANSFER, [418 ... 433] = CALL_TRANSFER, [837 ... 840] = CALL_TRANSFER,
    [776 ... 779] = CALL_BATCH, [796 ... 799] = CALL_BATCH,
    [495 ... 496] = CALL_BEGIN_CAPTURE, [539 ... 540] = CALL_BEGIN_CAPTURE,
    [720 ... 721] = CALL_BEGIN_CAPTURE,
    [497 ... 498] = CALL_END_CAPTURE,
};

static const uint8_t runtime_calls[CALL_ID_LIMIT] = {
    [13] = CALL_KERNEL, [211] = CALL_KERNEL, [213 ... 214] = CALL_KERNEL,
    [269 ... 270] = CALL_KERNEL, [272] = CALL_KERNEL, [430 ... 431] = CALL_KERNEL,
    [505 ... 506] = CALL_KERNEL,
    [311 ... 312] = CALL_GRAPH,
    [31 ... 52] = CALL_TRANSFER, [142 ... 145] = CALL_TRANSFER, [160 ... 163] = CALL_TRANSFER,
    [215 ... 236] = CALL_TRANSFER, [243 ... 246] = CALL_TRANSFER, [249 ... 250] = CALL_TRANSFER,
    [554 ... 557] = CALL_TRANSFER,
    [482 ... 485] = CALL_BATCH, [509 ... 512] = CALL_BATCH,
    [315 ... 316] = CALL_BEGIN_CAPTURE, [452 ... 453] = CALL_BEGIN_CAPTURE,
    [319 ... 320] = CALL_END_CAPTURE,
};
/* clang-format on */
