/* A Node.js add-on whose export calls its argument. It declares what it needs of Node-API. */
#include <stddef.h>

#include "../spin.h"

typedef void *handle;

int napi_get_cb_info(handle, handle, size_t *count, handle *arguments, handle *receiver, void **);
int napi_call_function(handle, handle receiver, handle function, size_t, const handle *, handle *);
int napi_create_function(handle, const char *name, size_t length, handle (*)(handle, handle),
                         void *data, handle *result);
handle napi_register_module_v1(handle environment, handle exports);

static FRAME handle addon_call(handle environment, handle call)
{
    size_t count = 1;
    handle function;
    handle receiver;
    handle result = NULL;

    napi_get_cb_info(environment, call, &count, &function, &receiver, NULL);
    napi_call_function(environment, receiver, function, 0, NULL, &result);
    return result;
}

handle napi_register_module_v1(handle environment, handle exports)
{
    napi_create_function(environment, "call", 4, addon_call, NULL, &exports);
    return exports;
}
