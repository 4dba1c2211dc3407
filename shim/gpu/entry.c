/*
 * libsmolder-gpu.so: the only code of ours in a user's process. It never aborts, hangs or prints.
 *
 * The driver and NVTX each load the library that a variable names, and call its entry point. Being
 * preloaded only sets those variables, and lets other_tools.c see a tool ask for CUPTI.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shim/gpu/control.h"
#include "shim/gpu/nvtx_calls.h"

#define EXPORTED __attribute__((visibility("default")))

EXPORTED int InitializeInjection(void);
EXPORTED int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id));

static bool is_off(void)
{
    const char *setting = getenv("SMOLDER_GPU");

    return setting && strcmp(setting, "off") == 0;
}

/* setenv would free the old list under any other thread that is reading it. */
static void set_if_unset(const char *name, const char *value)
{
    size_t count = 0;

    if (getenv(name))
        return;
    while (environ && environ[count])
        count++;

    size_t text_size = strlen(name) + strlen(value) + sizeof("=");
    char **list = calloc(1, (count + 2) * sizeof(*list) + text_size);
    if (!list)
        return;

    if (count > 0)
        memcpy(list, environ, count * sizeof(*list));
    list[count] = (char *)&list[count + 2];
    snprintf(list[count], text_size, "%s=%s", name, value);
    __atomic_store_n(&environ, list, __ATOMIC_RELEASE);
}

__attribute__((constructor)) static void announce(void)
{
    int saved_errno = errno;
    char path[PATH_MAX];
    Dl_info own;

    /* The path must still lead here after the program has changed its directory. */
    if (!is_off() && dladdr(announce, &own) && realpath(own.dli_fname, path)) {
        set_if_unset("CUDA_INJECTION64_PATH", path);
        set_if_unset("NVTX_INJECTION64_PATH", path);
    }
    errno = saved_errno;
}

int InitializeInjection(void)
{
    static atomic_flag has_started;
    int saved_errno = errno;

    if (!atomic_flag_test_and_set(&has_started))
        control_start(is_off());

    /* Libraries that we looked for and did not find are no errors of the program's. */
    dlerror();
    errno = saved_errno;
    return 1;
}

int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id))
{
    return !is_off() && nvtx_calls_connect(get_table);
}
