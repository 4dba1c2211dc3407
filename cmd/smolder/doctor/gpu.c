/* What GPU profiles need. It starts no CUDA context, and so holds no device. */
#include <dlfcn.h>
#include <stdbool.h>

#include "cmd/smolder/doctor/checks.h"
#include "cmd/smolder/session/installation.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

#define OLDEST_CUDA 12
#define NEWEST_CUDA 13

/* Where the shim looks when a program brings no libcupti. The first is wherever the loader does. */
static const char *const usual_folders[] = {
    "",
    "/usr/local/cuda/lib64/",
    "/usr/local/cuda/extras/CUPTI/lib64/",
};

/* Returns the newest major version of CUDA that the driver runs, or 0. */
static int check_driver(struct findings *findings)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*get_version)(int *) = driver ? dlsym(driver, "cuDriverGetVersion") : NULL;
    int version = 0;

    if (!get_version || get_version(&version)) {
        findings_add(findings, "cuda", VERDICT_ABSENT, "for GPU profiles, install NVIDIA's driver",
                     "no working libcuda.so.1");
        return 0;
    }

    bool is_old = version / 1000 < OLDEST_CUDA;
    findings_add(findings, "cuda", is_old ? VERDICT_LIMITED : VERDICT_OK,
                 is_old ? "for GPU profiles, install a driver for CUDA 12 or later" : NULL,
                 "the driver supports CUDA %d.%d", version / 1000, version % 1000 / 10);
    return is_old ? 0 : version / 1000;
}

/* Loaded but never called, since one that does not suit the driver may crash. */
static bool find_cupti(struct findings *findings, const char *path)
{
    void *library = dlopen(path, RTLD_LAZY);
    void *function = library ? dlsym(library, "cuptiSubscribe") : NULL;
    Dl_info place;

    if (!function || !dladdr(function, &place))
        return false;

    findings_add(findings, "cupti", VERDICT_OK, NULL, "%s", place.dli_fname);
    return true;
}

static void check_cupti(struct findings *findings, int driver_version)
{
    for (int version = MINIMUM(driver_version, NEWEST_CUDA); version >= OLDEST_CUDA; version--) {
        for (size_t i = 0; i < ARRAY_SIZE(usual_folders); i++) {
            AUTO_FREE char *path = memory_format("%slibcupti.so.%d", usual_folders[i], version);

            if (find_cupti(findings, path))
                return;
        }
    }

    findings_add(findings, "cupti", VERDICT_LIMITED,
                 "to record other programs, install cuda-cupti, or set SMOLDER_CUPTI to the path "
                 "of libcupti",
                 "no libcupti on the host; only programs that bring their own are recorded");
}

static void check_shim(struct findings *findings)
{
    AUTO_FREE char *shim = installation_path(INSTALLATION_SHIM);

    if (access(shim, R_OK) == 0)
        findings_add(findings, "gpu shim", VERDICT_OK, NULL, "%s", shim);
    else
        findings_add(findings, "gpu shim", VERDICT_LIMITED, "build or install smolder again",
                     "cannot read %s: %m", shim);
}

void doctor_check_gpu(struct findings *findings)
{
    int driver_version = check_driver(findings);

    if (driver_version > 0)
        check_cupti(findings, driver_version);
    check_shim(findings);
}
