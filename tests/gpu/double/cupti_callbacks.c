/* libcupti: the subscription. */
#include <stdlib.h>
#include <string.h>

#include "tests/gpu/double/cupti.h"

#define DOMAIN_COUNT 7
#define STATE_DOMAIN 6
#define ID_COUNT (CUDA_MAJOR == 12 ? 784 : 846)

bool is_muted;
static _Atomic api_callback subscriber;
static void *subscriber_context;
static bool enabled[DOMAIN_COUNT][ID_COUNT];

bool is_mode(const char *mode)
{
    const char *chosen = getenv("DOUBLE_CUPTI");

    return chosen && strcmp(chosen, mode) == 0;
}

static void trace_call(uint32_t domain, uint32_t id, bool is_exit, uint32_t correlation)
{
    _Alignas(8) uint8_t data[72] = {0};
    api_callback callback = subscriber;
    int result = 0;

    PUT(uint32_t, data, 0, is_exit);
    PUT(int *, data, 24, is_exit ? &result : NULL);
    PUT(uint32_t, data, 64, correlation);
    if (callback && enabled[domain][id] && !is_muted)
        callback(subscriber_context, domain, id, data);
}

__attribute__((constructor)) static void connect_to_driver(void)
{
    static const struct tracer tracer = {trace_call, trace_work};

    double_set_tracer(&tracer);
}

int cuptiGetVersion(uint32_t *version)
{
    *version = CUDA_MAJOR == 12 ? 24 : 130200;
    return 0;
}

int cuptiSubscribe(void **handle, api_callback callback, void *context)
{
    if (subscriber || is_mode("busy"))
        return 39;

    memset(enabled, 0, sizeof(enabled));
    subscriber_context = context;
    subscriber = callback;
    *handle = enabled;
    return 0;
}

int cuptiUnsubscribe(void *handle)
{
    if (handle != enabled || !subscriber)
        abort();
    subscriber = NULL;
    return 0;
}

int cuptiEnableCallback(uint32_t is_on, void *handle, uint32_t domain, uint32_t id)
{
    if (handle != enabled || domain >= DOMAIN_COUNT || id >= ID_COUNT)
        return 1;
    enabled[domain][id] = is_on;
    return 0;
}

bool double_has_subscriber(void)
{
    return subscriber;
}

void double_mute(bool mutes)
{
    is_muted = mutes;
}

void double_fail(int error)
{
    int data[4] = {error};

    if (subscriber && enabled[STATE_DOMAIN][1])
        subscriber(subscriber_context, STATE_DOMAIN, 1, data);
}
