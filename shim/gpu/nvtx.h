/*
 * Declares the parts of NVTX's tool interface that the shim uses. A test checks them against the
 * real headers.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    NVTX_TABLE_CALLBACKS = 1,

    NVTX_MODULE_CORE = 1,
    NVTX_PUSH_ATTRIBUTES = 8,
    NVTX_PUSH_TEXT = 9,
    NVTX_PUSH_WIDE = 10,
    NVTX_POP = 11,

    NVTX_MODULE_DOMAINS = 5,
    NVTX_DOMAIN_PUSH = 4,
    NVTX_DOMAIN_POP = 5,
    NVTX_REGISTER_TEXT = 10,
    NVTX_REGISTER_WIDE = 11,
    NVTX_CREATE_DOMAIN_TEXT = 12,
    NVTX_CREATE_DOMAIN_WIDE = 13,

    NVTX_TEXT = 1,
    NVTX_WIDE = 2,
    NVTX_REGISTERED = 3,
};

typedef void (*nvtx_function)(void);

struct nvtx_callbacks {
    size_t size;
    /* Gives, for each of a module's functions, where to put the tool's. */
    int (*get_functions)(int module, nvtx_function ***places, unsigned *count);
};

struct nvtx_attributes {
    uint16_t version;
    uint16_t size;
    uint8_t unused[28];
    int32_t message_type;
    const void *message;
};
