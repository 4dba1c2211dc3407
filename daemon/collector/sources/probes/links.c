#include "daemon/collector/sources/probes/links.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "lib/base/log.h"
#include "lib/proc/tasks.h"

#define EVERY_PROCESS (-1)
#define CLOSING_THREAD_LIMIT 32

/* How many calls of a kernel function may be under way. This is the most that it allows. */
#define RETURN_PROBE_KIND "r4096"

/* What the kernel returns for its own ENOTSUPP. */
#define KERNEL_NOT_SUPPORTED 524

/* The event is never enabled. That it is open is what places the probe, and BPF runs regardless. */
static int open_event(struct probe_links *links, struct perf_event_attr attributes, pid_t task)
{
    attributes.type = PERF_TYPE_TRACEPOINT;
    attributes.size = sizeof(attributes);
    attributes.disabled = true;

    int cpu = task == EVERY_PROCESS ? sched_getcpu() : -1;
    int event = (int)syscall(SYS_perf_event_open, &attributes, task, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return -errno;

    vector_push(&links->descriptors, event);
    return event;
}

static int open_plain(struct probe_links *links, int id, pid_t task)
{
    return open_event(links, (struct perf_event_attr){.config = (uint64_t)id}, task);
}

/* An event that would put each task's own count in its samples is one that is never traded. */
static int open_inherited(struct probe_links *links, int id, pid_t task, bool takes_children)
{
    struct perf_event_attr attributes = {
        .config = (uint64_t)id,
        .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID,
        .inherit = true,
        .inherit_thread = !takes_children,
    };
    int event = open_event(links, attributes, task);
    if (event != -EINVAL)
        return event;

    size_t count = links->tradable.count;
    if (takes_children && (count == 0 || links->tradable.items[count - 1] != id))
        vector_push(&links->tradable, id);

    /* A task with an event that cannot be inherited trades with none of its children. */
    attributes.sample_type = 0;
    event = open_event(links, attributes, task);
    return event < 0 ? event : open_plain(links, id, task);
}

/* What is left to attach at one site. */
struct pending_programs {
    const int *descriptors;
    size_t count;
    uint32_t site_index;
};

static int keep_link(struct probe_links *links, int link)
{
    if (link < 0)
        return link;

    vector_push(&links->descriptors, link);
    return 0;
}

/*
 * A program belongs to the trace event, whichever of its perf events it is attached through. Each
 * needs one of its own that is not inherited, since a copy would take the program away as it ends.
 */
static int attach_through(struct probe_links *links, int id, pid_t task,
                          struct pending_programs *pending)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = pending->site_index);

    for (; pending->count > 0; pending->descriptors++, pending->count--) {
        int event = open_plain(links, id, task);
        int error = event < 0 ? event
                              : keep_link(links, bpf_link_create(*pending->descriptors, event,
                                                                 BPF_PERF_EVENT, &options));
        if (error)
            return error;
    }
    return 0;
}

/* Any thread may fork. Returns -ESRCH if all of the processes have ended. */
static int attach_in_processes(struct probe_links *links, int id, const struct number_list *pids,
                               bool takes_children, struct pending_programs *pending)
{
    AUTO_VECTOR struct number_list tids = {0};

    vector_for_each(pids, pid)
        tasks_list_threads(*pid, &tids);

    vector_for_each(&tids, tid) {
        int result = open_inherited(links, id, (pid_t)*tid, takes_children);

        if (result >= 0)
            result = attach_through(links, id, (pid_t)*tid, pending);
        if (result < 0 && result != -ESRCH)
            return result;
    }
    return pending->count > 0 ? -ESRCH : 0;
}

static int attach_in_user_code(struct probe_links *links, struct tracefs *tracefs,
                               const struct planned_site *site, const struct number_list *pids,
                               struct pending_programs *pending)
{
    AUTO_BUFFER struct buffer place = {0};
    uint32_t only = site->site.pid;

    buffer_format(&place, "/proc/self/fd/%d:0x%" PRIx64, site->file, site->offset);
    if (site->semaphore)
        buffer_format(&place, "(0x%" PRIx64 ")", site->semaphore);

    int id = tracefs_define(tracefs, TRACEFS_UPROBES, "p", buffer_text(&place));
    if (id < 0)
        return id;
    if (only)
        return attach_in_processes(links, id, &(struct number_list){&only, 1}, false, pending);
    return pids ? attach_in_processes(links, id, pids, true, pending)
                : attach_through(links, id, EVERY_PROCESS, pending);
}

static int attach_in_kernel(struct probe_links *links, struct tracefs *tracefs,
                            const struct probe_point *point, const struct planned_site *site,
                            struct pending_programs *pending)
{
    int id = point->kind == PROBE_TRACEPOINT
                 ? (int)site->event_id
                 : tracefs_define(tracefs, TRACEFS_KPROBES,
                                  point->is_return ? RETURN_PROBE_KIND : "p", point->name);

    return id < 0 ? id : attach_through(links, id, EVERY_PROCESS, pending);
}

static int report_failure(struct probe_end end, int error)
{
    const struct probe_point *point = end.point;
    const char *cause = strerror(-error);
    bool is_function = point->kind == PROBE_KERNEL;

    if (error == -ENOENT && (is_function || point->kind == PROBE_RAW_TRACEPOINT))
        return probe_error(
            PROBE_MISTAKEN, end.definition, point->name_at,
            "this kernel has no %s; it may have been inlined, or be in a module that "
            "is not loaded",
            point->name);

    if (error == -EADDRNOTAVAIL && is_function)
        cause = "several kernel functions have that name; probe a caller";
    else if (error == -EINVAL && is_function)
        cause = "it does not let that function be traced; probe a caller";
    else if (error == -KERNEL_NOT_SUPPORTED)
        cause = "it does not support a probe there; probe a caller";
    else if (error == -EMFILE)
        cause = "each probe location needs a file descriptor for each thread; raise 'ulimit -Hn', "
                "or use --cgroup";
    else if (error == -ESRCH)
        cause = "the target has ended";
    return probe_error(error, end.definition, point->name_at,
                       "the kernel refuses this %s probe of %s: %s", point->spelling, point->name,
                       cause);
}

int probe_links_attach(struct probe_links *links, struct tracefs *tracefs, struct probe_end end,
                       const struct planned_site *site, uint32_t index,
                       const struct site_programs *programs, const struct number_list *pids)
{
    const struct probe_point *point = end.point;
    struct pending_programs pending = {programs->descriptors, programs->count, index};
    int error;

    if (point->kind == PROBE_RAW_TRACEPOINT || point->kind == PROBE_BPF)
        error =
            keep_link(links, bpf_raw_tracepoint_open(point->kind == PROBE_BPF ? NULL : point->name,
                                                     programs->descriptors[0]));
    else if (site->site.is_user)
        error = attach_in_user_code(links, tracefs, site, pids, &pending);
    else
        error = attach_in_kernel(links, tracefs, point, site, &pending);
    return error ? report_failure(end, error) : 0;
}

void probe_links_widen(struct probe_links *links)
{
    int error = 0;

    if (links->tradable.count == 0)
        return;

    vector_for_each(&links->tradable, id)
        error = MINIMUM(error, open_plain(links, *id, EVERY_PROCESS));
    vector_deinit(&links->tradable);

    if (error)
        log_message("--probe: the target's descendants may lose their probes (%s); use --cgroup",
                    strerror(-error));
    else
        log_message("--probe: this kernel cannot limit breakpoints to the target's descendants, so "
                    "they now also slow down other processes that map the probed files; to avoid "
                    "that, add pid: to the probe");
}

struct closing {
    const struct probe_links *links;
    atomic_size_t next;
};

static void *close_some(void *context)
{
    struct closing *closing = context;

    for (size_t i; (i = closing->next++) < closing->links->descriptors.count;)
        close(closing->links->descriptors.items[i]);
    return NULL;
}

/* Taking a probe away waits for several grace periods, some of which can be shared. */
void probe_links_deinit(struct probe_links *links)
{
    struct closing closing = {links};
    pthread_t threads[CLOSING_THREAD_LIMIT];
    size_t count = 0;

    while (count < MINIMUM(links->descriptors.count, ARRAY_SIZE(threads)) &&
           pthread_create(&threads[count], NULL, close_some, &closing) == 0)
        count++;
    close_some(&closing);

    while (count > 0)
        pthread_join(threads[--count], NULL);
    vector_deinit(&links->descriptors);
    vector_deinit(&links->tradable);
}
