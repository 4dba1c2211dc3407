/*
 * Declares the parts of CUPTI and the driver that the shim uses, for CUDA 12 and 13. A test checks
 * every number and offset against the real headers. Records have grown between versions, but only
 * at the end.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    CUPTI_OK = 0,
    CUPTI_NOT_INITIALIZED = 15,
    CUPTI_HAS_SUBSCRIBER = 39,

    CUPTI_DOMAIN_DRIVER = 1,
    CUPTI_DOMAIN_RUNTIME = 2,
    CUPTI_DOMAIN_STATE = 6,
    CUPTI_STATE_FATAL = 1,
    CUPTI_ENTERING = 0,

    CUPTI_KIND_COPY = 1,
    CUPTI_KIND_MEMSET = 2,
    CUPTI_KIND_DEVICE = 8,
    CUPTI_KIND_KERNEL = 10,
    CUPTI_KIND_PEER_COPY = 22,
    CUPTI_FLUSH_FORCED = 1,
};

/* The ways that a copy may go, from 1. An array is A, and a peer is P. */
#define CUPTI_COPY_KINDS(X) \
    X(HtoD) X(DtoH) X(HtoA) X(AtoH) X(AtoA) X(AtoD) X(DtoA) X(DtoD) X(HtoH) X(PtoP)

struct cupti_call {
    uint32_t site;
    const char *function_name;
    const void *parameters;
    const int *result;
    uint8_t unused[32];
    uint32_t correlation;
};

struct cupti_state {
    int32_t error;
};

struct cupti_subscriber {
    size_t size;
    const char *name;
    char *holder;
    size_t holder_size;
};

struct cupti_kernel {
    uint32_t kind;
    uint8_t unused[12];
    uint64_t begin;
    uint64_t end;
    uint64_t completed;
    uint32_t device;
    uint32_t context;
    uint32_t stream;
    uint8_t shape[40];
    uint32_t correlation;
    uint64_t grid;
    const char *name;
};

/* A copy. A memset and a peer copy are the same up to `stream`. */
struct cupti_transfer {
    uint32_t kind;
    uint8_t copy_kind;
    uint64_t size;
    uint64_t begin;
    uint64_t end;
    uint32_t device;
    uint32_t context;
    uint32_t stream;
    /* Not of a peer copy. */
    uint32_t correlation;
    /* Only of a copy. */
    uint32_t runtime_correlation;
    uint32_t unused[2];
    /* Only of a peer copy. */
    uint32_t peer_correlation;
};

typedef void (*cupti_callback)(void *context, uint32_t domain, uint32_t id, const void *data);
typedef void (*cupti_buffer_request)(uint8_t **buffer, size_t *size, size_t *record_limit);
typedef void (*cupti_buffer_return)(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                                    size_t used);

/* clang-format off */
#define CUPTI_FUNCTIONS(X) \
    X(get_version, cuptiGetVersion, (uint32_t *version)) \
    X(take_last_error, cuptiGetLastError, (void)) \
    X(subscribe, cuptiSubscribe, (void **subscriber, cupti_callback callback, void *context)) \
    X(unsubscribe, cuptiUnsubscribe, (void *subscriber)) \
    X(enable_callback, cuptiEnableCallback, \
      (uint32_t is_on, void *subscriber, uint32_t domain, uint32_t id)) \
    X(set_clock, cuptiActivityRegisterTimestampCallback, (uint64_t (*clock)(void))) \
    X(set_buffers, cuptiActivityRegisterCallbacks, (cupti_buffer_request, cupti_buffer_return)) \
    X(enable, cuptiActivityEnable, (uint32_t kind)) \
    X(disable, cuptiActivityDisable, (uint32_t kind)) \
    X(flush, cuptiActivityFlushAll, (uint32_t flags)) \
    X(next_record, cuptiActivityGetNextRecord, (uint8_t *buffer, size_t used, void **record)) \
    X(count_dropped, cuptiActivityGetNumDroppedRecords, \
      (void *context, uint32_t stream, size_t *count))

/* Each is NULL in a version that lacks it. */
#define CUPTI_NEWER_FUNCTIONS(X) \
    X(subscribe_by_name, cuptiSubscribe_v2, \
      (void **subscriber, cupti_callback callback, void *context, struct cupti_subscriber *)) \
    X(enable_and_dump, cuptiActivityEnableAndDump, (uint32_t kind))
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define CUPTI_MEMBER(member, symbol, parameters) int(*member) parameters;

struct cupti {
    CUPTI_FUNCTIONS(CUPTI_MEMBER)
    CUPTI_NEWER_FUNCTIONS(CUPTI_MEMBER)
};

/* Filled by cupti_load. */
extern struct cupti cupti;

/* Opens the copy that the process has, or one that suits its CUDA. Returns 0 or -ENOENT. */
int cupti_load(void);

/* Tells collectors which devices the process's ordinals mean, once the driver can say. */
void cupti_publish_devices(void);
