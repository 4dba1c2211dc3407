#include "daemon/collector/process/files/devices.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "lib/base/log.h"
#include "lib/ipc/parcel.h"
#include "lib/proc/mount_table.h"

/* A job also looks stuck just after the whole collector was stopped. */
#define SECOND_LOOK (50 * MILLISECOND)
#define CHECK_INTERVAL (500 * MILLISECOND)
#define REPORT_INTERVAL (300 * SECOND)
#define KEEP_DEVICE (3600 * SECOND)
#define DEVICE_LIMIT 4096

struct device {
    uint64_t number;
    uint32_t witness;
    uint64_t met_at;
    bool is_being_checked;
    uint64_t next_check;

    int stuck_processes;
    /* Since when a job has been seen to be stuck on it, or 0. */
    uint64_t suspected_at;
    bool is_hung;
    uint64_t next_report;
};

struct device_job {
    struct worker_job job;
    struct device *device;
    uint64_t number;
    uint32_t witness;
    int descriptor;
};

void devices_deinit(struct devices *devices)
{
    map_deinit_with_values(&devices->by_number);
}

static struct device *device_of(struct devices *devices, uint64_t number)
{
    struct device *device = map_get(&devices->by_number, number);

    if (!device) {
        device = NEW(struct device);
        device->number = number;
        map_set(&devices->by_number, number, device);
    }
    return device;
}

void devices_meet(struct devices *devices, uint64_t number, uint32_t pid, uint64_t now)
{
    struct device *device = device_of(devices, number);

    device->witness = pid;
    device->met_at = now;
}

bool devices_is_hung(const struct devices *devices, uint64_t number)
{
    const struct device *device =
        devices->troubled_count > 0 ? map_get(&devices->by_number, number) : NULL;

    return device && device->is_hung;
}

static void run_check(struct worker_job *base)
{
    struct device_job *job = (struct device_job *)base;
    struct statx status;

    worker_job_set_on_device(base, true);
    statx(job->descriptor, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status);
    close(job->descriptor);
}

static void finish_job(struct worker_job *base, void *context)
{
    struct device_job *job = (struct device_job *)base;

    (void)context;
    if (job->device)
        job->device->is_being_checked = false;
    free(job);
}

void devices_check(struct devices *devices, uint64_t number, uint64_t tenant, int descriptor,
                   bool is_parcel, uint64_t now)
{
    struct device *device = device_of(devices, number);
    if (device->is_being_checked || device->is_hung || now < device->next_check)
        return;

    struct device_job *job = NEW(struct device_job);
    *job = (struct device_job){{run_check, finish_job, .tenant = tenant, .device = number}, device};
    job->descriptor =
        is_parcel ? parcel_open_guard(descriptor) : fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    device->is_being_checked = true;
    device->next_check = now + CHECK_INTERVAL;
    workers_submit_always(devices->workers, &job->job);
}

void devices_count_stuck(struct devices *devices, uint64_t number, int change)
{
    device_of(devices, number)->stuck_processes += change;
    devices->troubled_count++;
}

/* On a worker, since reading a mount table waits for whoever is changing one. */
static void run_report(struct worker_job *base)
{
    const struct device_job *job = (struct device_job *)base;
    AUTO_FREE char *mount = mount_table_describe(job->witness, job->number)
                                ?: mount_table_describe((uint32_t)getpid(), job->number);

    if (!mount)
        mount = memory_format("of device %u:%u", major(job->number), minor(job->number));
    log_message("the mount %s is not responding, so stacks of programs on it may lack function "
                "names and callers; check its file server",
                mount);
}

static void report(struct devices *devices, struct device *device, uint64_t now)
{
    struct device_job *job = NEW(struct device_job);

    *job = (struct device_job){{run_report, finish_job, WORKER_QUEUE(0)},
                               .number = device->number,
                               .witness = device->witness};
    device->next_report = now + REPORT_INTERVAL;
    workers_submit_always(devices->workers, &job->job);
}

static void judge(struct devices *devices, struct device *device, bool has_stuck_job, uint64_t now)
{
    bool was_hung = device->is_hung;

    device->suspected_at = has_stuck_job ? (device->suspected_at ?: now) : 0;
    device->is_hung =
        device->stuck_processes > 0 || (has_stuck_job && now >= device->suspected_at + SECOND_LOOK);
    devices->troubled_count += device->is_hung || has_stuck_job;

    if (device->is_hung && !was_hung && now >= device->next_report)
        report(devices, device, now);
}

void devices_watch(struct devices *devices, uint64_t now)
{
    AUTO_VECTOR struct device_list stuck = {0};
    struct device *device;

    workers_list_devices(devices->workers, now - MINIMUM(now, DEVICE_PATIENCE), &stuck);
    if (stuck.count == 0 && devices->troubled_count == 0)
        return;

    vector_for_each(&stuck, number)
        device_of(devices, *number);

    devices->troubled_count = 0;
    map_for_each(&devices->by_number, device) {
        bool has_stuck_job = false;

        vector_for_each(&stuck, number)
            has_stuck_job |= *number == device->number;
        judge(devices, device, has_stuck_job, now);
    }
}

void devices_sweep(struct devices *devices, uint64_t now)
{
    struct device *device;

    map_for_each(&devices->by_number, device) {
        bool is_in_use =
            device->is_being_checked || device->suspected_at || device->stuck_processes;
        uint64_t keep = devices->by_number.count > DEVICE_LIMIT ? SECOND : KEEP_DEVICE;

        if (!is_in_use && now > MAXIMUM(device->met_at + keep, device->next_report)) {
            map_remove(&devices->by_number, device->number);
            free(device);
        }
    }
}
