#include "daemon/collector/sources/probes/attachment.h"

#include "daemon/collector/kernel/targets.h"
#include "daemon/collector/sources/probes/kernel.h"
#include "daemon/collector/sources/probes/user.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

#define MISS_INTERVAL (200 * MILLISECOND)

/* What is needed only until the probes are attached. */
struct surroundings {
    struct probe_files files;
    struct number_list pids;
    struct btf *kernel;
};

static int check_kernel(struct probes *probes, struct probe_end end)
{
    const struct probe_point *point = end.point;
    bool is_user = probe_point_is_user(point);

    if (point->kind == PROBE_RAW_TRACEPOINT || point->kind == PROBE_BPF)
        return 0;

    int error = tracefs_open(&probes->tracefs);
    if (error || point->kind == PROBE_TRACEPOINT)
        return error;

    error = probes->tracefs.definitions[is_user ? TRACEFS_UPROBES : TRACEFS_KPROBES];
    if (error == -ENOENT)
        return probe_error(
            error, end.definition, point->at,
            "this kernel has no %s, which %s needs; use tp: or raw_tp:, or boot a kernel with %s",
            is_user ? "uprobes" : "kprobes", point->spelling,
            is_user ? "CONFIG_UPROBE_EVENTS" : "CONFIG_KPROBE_EVENTS");
    if (error < 0)
        return probe_error(error, end.definition, point->at,
                           "this kernel does not let smolder define %s probes (%s); run as the "
                           "host's root, without lockdown",
                           point->spelling, strerror(-error));
    return 0;
}

int probes_prepare(struct probes *probes, const struct request *request)
{
    int error = 0;

    probes->plan.request = request;
    for (size_t i = 0; !error && i < 2 * request->probes.count; i++) {
        struct probe_end end = probe_end_of(request, i / 2, i % 2);

        if (!probe_end_is_needed(request, end))
            continue;

        probes->programs.takes_stacks |= probe_end_takes_stack(request, end);
        error = check_kernel(probes, end) ?: probe_programs_reserve(&probes->programs, end);
    }
    return error;
}

static int plan_end(struct probes *probes, struct surroundings *around, struct probe_end end)
{
    const struct probe_point *point = end.point;

    probe_plan_begin_end(&probes->plan, end);
    if (point->pid && !number_list_has(&around->pids, point->pid))
        return probe_error(
            PROBE_MISTAKEN, end.definition, point->pid_at,
            "no process of the target has pid %u; give -p %u, or remove pid: from the probe",
            point->pid, point->pid);
    if (probe_point_is_user(point))
        return probe_user_plan(&probes->plan, &around->files, &around->pids, end);

    if (!around->kernel && (point->kind == PROBE_KERNEL || point->kind == PROBE_RAW_TRACEPOINT) &&
        !(around->kernel = btf__load_vmlinux_btf()))
        return log_error(-errno, "cannot read the kernel's BTF: %m");
    return probe_kernel_plan(&probes->plan, &probes->programs, &probes->tracefs, around->kernel,
                             end);
}

static int plan_probe(struct probes *probes, struct surroundings *around, size_t probe)
{
    const struct request *request = probes->plan.request;
    size_t first = probes->plan.sites.count;

    for (size_t number = 0; number < 2; number++) {
        struct probe_end end = probe_end_of(request, probe, number);
        int error = probe_end_is_needed(request, end) ? plan_end(probes, around, end) : 0;

        if (error)
            return error;
    }
    return probe_plan_finish_probe(&probes->plan, &request->probes.items[probe], first);
}

/* The kernel can follow a process into its children, but cannot choose by cgroup or by program. */
static int attach_sites(struct probes *probes, const struct number_list *running)
{
    const struct request *request = probes->plan.request;
    const struct number_list *pids = request->pids.count > 0 ? running : NULL;
    int error = 0;

    tracefs_lock(&probes->tracefs);
    for (uint32_t i = 0; !error && i < probes->plan.sites.count; i++) {
        const struct planned_site *site = &probes->plan.sites.items[i];
        struct probe_end end = probe_end_of(request, site->site.probe, site->site.end);
        struct site_programs programs;

        if ((error = probe_programs_install(&probes->programs, end, i, site, &programs)))
            log_message("%s: cannot describe the probe to BPF: %s", end.definition->origin,
                        strerror(-error));
        else if (i == 0 || !site[-1].site.has_partner)
            error = probe_links_attach(&probes->links, &probes->tracefs, end, site, i, &programs,
                                       request->awaits_exec ? &request->pids : pids);
    }
    tracefs_unlock(&probes->tracefs);
    return error;
}

int probes_attach(struct probes *probes, struct inspectors *inspectors, int targets_map)
{
    const struct request *request = probes->plan.request;
    struct surroundings around = {0};
    int error = 0;

    probe_files_init(&around.files, inspectors);
    targets_list_running(request, targets_map, &around.pids);
    for (size_t probe = 0; !error && probe < request->probes.count; probe++)
        error = plan_probe(probes, &around, probe);
    if (!error)
        error = attach_sites(probes, &around.pids);

    probe_files_deinit(&around.files);
    vector_deinit(&around.pids);
    btf__free(around.kernel);
    return error;
}

bool probes_take_kernel_stacks(const struct probes *probes)
{
    vector_for_each(&probes->plan.sites, planned) {
        if (planned->site.takes_stack && !planned->site.is_user)
            return true;
    }
    return false;
}

uint64_t probes_take_misses(struct probes *probes, bool is_ending)
{
    uint64_t before = probes->reported_misses;

    if (!is_ending && clock_now() < probes->next_count)
        return 0;

    probes->next_count = clock_now() + MISS_INTERVAL;
    probes->reported_misses = MAXIMUM(before, probe_programs_count_misses(&probes->programs) +
                                                  tracefs_count_misses(&probes->tracefs));
    return probes->reported_misses - before;
}

void probes_report(const struct probes *probes)
{
    const struct request *request = probes->plan.request;

    for (size_t i = 0; i < 2 * request->probes.count; i++) {
        struct probe_end end = probe_end_of(request, i / 2, i % 2);

        if (!probe_end_is_needed(request, end) || probes->has_fired[end.number] >> end.probe & 1)
            continue;

        log_message("%s: %s %s in the target%s", end.definition->origin, end.point->name,
                    end.point->is_return ? "never returned" : "was never reached",
                    end.point->kind == PROBE_USER && !end.point->is_return
                        ? "; if it did run, it was inlined, or is in another file (see path:)"
                        : "");

        /* A span whose beginning never fired needs no word about its end. */
        i |= 1;
    }
}

void probes_deinit(struct probes *probes)
{
    probe_links_deinit(&probes->links);
    tracefs_close(&probes->tracefs);
    probe_programs_deinit(&probes->programs);
    vector_deinit(&probes->plan.sites);
}
