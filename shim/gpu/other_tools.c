/*
 * The functions of CUPTI with which a tool begins. When the shim is preloaded, the loader binds the
 * program's own tools to these. Each makes the shim step aside, and then passes the call on.
 */
#include <dlfcn.h>
#include <errno.h>

#include "shim/common/modules.h"
#include "shim/gpu/control.h"
#include "shim/gpu/cupti.h"

static bool is_ours(const void *address)
{
    Dl_info own;
    Dl_info other;

    return dladdr(is_ours, &own) && dladdr(address, &other) && own.dli_fbase == other.dli_fbase;
}

/* Looks in a library that is loaded, and in those that it needs. */
static void *find_through(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return NULL;

    void *function = dlsym(library, name);
    dlclose(library);
    return function && !is_ours(function) ? function : NULL;
}

/*
 * The function that the caller would have had without us. Python loads its modules privately, and
 * then RTLD_NEXT does not find their libcupti. After a tail call, the caller is not the tool.
 */
static void *find_real(const char *name, const void *caller)
{
    void *function = dlsym(RTLD_NEXT, name);
    char path[PATH_MAX];
    Dl_info found;

    if (!function && dladdr(caller, &found))
        function = find_through(found.dli_fname, name);
    if (function)
        return function;

    return modules_find_path("libcupti", path) ? find_through(path, name) : NULL;
}

static void *make_way(const char *name, const void *caller, bool takes_buffers)
{
    int saved_errno = errno;
    void *function = find_real(name, caller);

    dlerror();
    if (function)
        control_yield(takes_buffers);
    errno = saved_errno;
    return function;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define STAND_IN(symbol, takes_buffers, parameters, ...) \
    __attribute__((visibility("default"))) int symbol parameters; \
    int symbol parameters \
    { \
        int(*real) parameters = make_way(#symbol, __builtin_return_address(0), takes_buffers); \
\
        return real ? real(__VA_ARGS__) : CUPTI_NOT_INITIALIZED; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

STAND_IN(cuptiSubscribe, false, (void **handle, cupti_callback callback, void *context), handle,
         callback, context)
STAND_IN(cuptiSubscribe_v2, false,
         (void **handle, cupti_callback callback, void *context, struct cupti_subscriber *self),
         handle, callback, context, self)
STAND_IN(cuptiActivityEnable, false, (uint32_t kind), kind)
STAND_IN(cuptiActivityRegisterTimestampCallback, false, (uint64_t(*clock)(void)), clock)
STAND_IN(cuptiActivityRegisterCallbacks, true,
         (cupti_buffer_request request, cupti_buffer_return complete), request, complete)
