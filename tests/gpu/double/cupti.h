/* The part of CUPTI's interface that the test double implements. */
#pragma once

#include <stddef.h>

#include "tests/gpu/double/double.h"

#ifndef CUDA_MAJOR
#define CUDA_MAJOR 13
#endif

typedef void (*api_callback)(void *context, uint32_t domain, uint32_t id, const void *data);
typedef void (*request_callback)(uint8_t **buffer, size_t *size, size_t *record_limit);
typedef void (*complete_callback)(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                                  size_t used);

struct subscriber_parameters {
    size_t size;
    const char *name;
    char *holder;
    size_t holder_size;
};

int cuptiGetVersion(uint32_t *version);
int cuptiGetLastError(void);
int cuptiSubscribe_v2(void **subscriber, api_callback callback, void *context,
                      struct subscriber_parameters *parameters);
int cuptiSubscribe(void **subscriber, api_callback callback, void *context);
int cuptiUnsubscribe(void *subscriber);
int cuptiEnableCallback(uint32_t is_on, void *subscriber, uint32_t domain, uint32_t id);
int cuptiActivityRegisterTimestampCallback(uint64_t (*clock)(void));
int cuptiActivityRegisterCallbacks(request_callback request, complete_callback complete);
int cuptiActivityEnable(uint32_t kind);
int cuptiActivityEnableAndDump(uint32_t kind);
int cuptiActivityDisable(uint32_t kind);
int cuptiActivityFlushAll(uint32_t flags);
int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, void **record);
int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count);

/* Between its two files. */
extern bool is_muted;
extern _Atomic unsigned subscription_count;
uint32_t chosen_version(void);
bool is_mode(const char *mode);
void trace_work(const struct work *work);

#define PUT(type, bytes, offset, value) (*(type *)((bytes) + (offset)) = (value))
