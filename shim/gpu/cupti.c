#include "shim/gpu/cupti.h"

#include <dlfcn.h>

#include "shim/common/modules.h"
#include "shim/gpu/buffer.h"

struct cupti cupti;

/* From the folder that has libcudart: in conda, in pip's packages for CUDA 12, and in a toolkit. */
static const char *const beside_runtime[] = {
    "",
    "../../cuda_cupti/lib/",
    "../extras/CUPTI/lib64/",
    "../../../extras/CUPTI/lib64/",
};

/* The first is wherever the loader looks. */
static const char *const usual_folders[] = {
    "",
    "/usr/local/cuda/lib64/",
    "/usr/local/cuda/extras/CUPTI/lib64/",
};

static const char *const versions[] = {"13", "12"};

static void *find_in_driver(const char *name)
{
    static void *driver;

    if (!driver)
        driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver ? dlsym(driver, name) : NULL;
}

/*
 * A libcupti that finds no driver fit for it may crash rather than say so, as 13.2 does when merely
 * asked for its version. So that is told from a function that CUDA 13 added.
 */
static bool suits_driver(void)
{
    int (*get_version)(int *) = find_in_driver("cuDriverGetVersion");
    int version = 0;

    return !get_version || get_version(&version) ||
           version / 1000 >= (cupti.subscribe_by_name ? 13 : 12);
}

static bool open_library(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    bool has_all = true;

    if (!library)
        return false;

#define FIND_FUNCTION(member, symbol, parameters) cupti.member = dlsym(library, #symbol);
#define REQUIRE_FUNCTION(member, symbol, parameters) has_all &= cupti.member != NULL;
    CUPTI_FUNCTIONS(FIND_FUNCTION)
    CUPTI_NEWER_FUNCTIONS(FIND_FUNCTION)
    CUPTI_FUNCTIONS(REQUIRE_FUNCTION)

    if (has_all && suits_driver())
        return true;
    dlclose(library);
    return false;
}

static bool open_in(const char *base, const char *const *folders, size_t count, const char *version)
{
    char path[PATH_MAX];

    for (size_t i = 0; i < count; i++) {
        int length = snprintf(path, sizeof(path), "%s%slibcupti.so.%s", base, folders[i], version);

        if (length < PATH_MAX && open_library(path))
            return true;
    }
    return false;
}

static bool open_for_runtime(const char *version)
{
    char name[32];
    char path[PATH_MAX];

    snprintf(name, sizeof(name), "libcudart.so.%s", version);
    if (!modules_find_path(name, path))
        return false;

    char *slash = strrchr(path, '/');
    *(slash ? slash + 1 : path) = '\0';
    return open_in(path, beside_runtime, ARRAY_SIZE(beside_runtime), version) ||
           open_in("", usual_folders, ARRAY_SIZE(usual_folders), version);
}

static bool open_best(void)
{
    const char *chosen = secure_getenv("SMOLDER_CUPTI");
    char path[PATH_MAX];

    if (chosen && *chosen)
        return open_library(chosen);
    if (modules_find_path("libcupti", path))
        return open_library(path);

    for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
        if (open_for_runtime(versions[i]))
            return true;
    }
    for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
        if (open_in("", usual_folders, ARRAY_SIZE(usual_folders), versions[i]))
            return true;
    }
    return false;
}

int cupti_load(void)
{
    return open_best() ? 0 : -ENOENT;
}

void cupti_publish_devices(void)
{
    int count = 0;

    if (shared->device_count > 0)
        return;

    int (*count_devices)(int *) = find_in_driver("cuDeviceGetCount");
    int (*get_device)(int *, int) = find_in_driver("cuDeviceGet");
    int (*get_uuid)(void *, int) = find_in_driver("cuDeviceGetUuid_v2");
    if (!count_devices || !get_device || !get_uuid || count_devices(&count))
        return;

    count = MINIMUM(count, GPU_DEVICE_LIMIT);
    for (int ordinal = 0, device; ordinal < count; ordinal++) {
        if (get_device(&device, ordinal) == 0)
            get_uuid(shared->device_uuids[ordinal], device);
    }
    shared->device_count = (uint32_t)count;
}
