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

/*
 * Any thread may fork. Returns an event that is not inherited, since a copy would take the program
 * away as it ends, or -ESRCH if all of the processes have ended.
 */
static int open_in_processes(struct probe_links *links, int id, const struct number_list *pids,
                             bool takes_children)
{
    AUTO_VECTOR struct number_list tids = {0};
    int plain = -ESRCH;

    vector_for_each(pids, pid)
        tasks_list_threads(*pid, &tids);

    vector_for_each(&tids, tid) {
        int event = open_inherited(links, id, (pid_t)*tid, takes_children);

        if (event >= 0 && plain < 0)
            event = plain = open_plain(links, id, (pid_t)*tid);
        if (event < 0 && event != -ESRCH)
            return event;
    }
    return plain;
}

/* A program belongs to the trace event, whichever of its perf events it is attached through. */
static int attach_to_event(int program, int event, uint32_t index)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = index);

    return event < 0 ? event : bpf_link_create(program, event, BPF_PERF_EVENT, &options);
}

static int open_in_user_code(struct probe_links *links, struct tracefs *tracefs,
                             const struct planned_site *site, const struct number_list *pids)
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
        return open_in_processes(links, id, &(struct number_list){&only, 1}, false);
    return pids ? open_in_processes(links, id, pids, true) : open_plain(links, id, EVERY_PROCESS);
}

static int open_in_kernel(struct probe_links *links, struct tracefs *tracefs,
                          const struct probe_point *point, const struct planned_site *site)
{
    int id = point->kind == PROBE_TRACEPOINT
                 ? (int)site->event_id
                 : tracefs_define(tracefs, TRACEFS_KPROBES,
                                  point->is_return ? RETURN_PROBE_KIND : "p", point->name);

    return id < 0 ? id : open_plain(links, id, EVERY_PROCESS);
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
                       const struct planned_site *site, uint32_t index, int program,
                       const struct number_list *pids)
{
    const struct probe_point *point = end.point;
    int link;

    if (program < 0)
        link = program;
    else if (point->kind == PROBE_RAW_TRACEPOINT || point->kind == PROBE_BPF)
        link = bpf_raw_tracepoint_open(point->kind == PROBE_BPF ? NULL : point->name, program);
    else if (site->site.is_user)
        link = attach_to_event(program, open_in_user_code(links, tracefs, site, pids), index);
    else
        link = attach_to_event(program, open_in_kernel(links, tracefs, point, site), index);

    if (link < 0)
        return report_failure(end, link);
    vector_push(&links->descriptors, link);
    return 0;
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
