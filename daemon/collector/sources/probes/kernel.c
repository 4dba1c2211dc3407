#include "daemon/collector/sources/probes/kernel.h"

#include <ctype.h>

#include "daemon/collector/sources/probes/types.h"
#include "lib/probe/tracepoint_format.h"

/* The kernel would also take an address or an offset, which need not begin an instruction. */
static bool is_plain_name(const char *name)
{
    for (const char *letter = name; *letter; letter++) {
        if (!isalnum((unsigned char)*letter) && !strchr("_.", *letter))
            return false;
    }
    return isalpha((unsigned char)*name) || *name == '_';
}

static int describe_function(struct btf *kernel, struct probe_end end,
                             struct probe_parameters *parameters)
{
    if (!is_plain_name(end.point->name))
        return probe_error(PROBE_MISTAKEN, end.definition, end.point->name_at,
                           "expected the name of a kernel function");
    if (probe_types_of_function(kernel, end.point->name, parameters))
        return 0;

    probe_parameters_of_c(parameters);
    parameters->count = parameters->usual_count;
    return 0;
}

static int describe_tracepoint(const struct tracefs *tracefs, struct probe_end end,
                               struct probe_parameters *parameters, uint32_t *id)
{
    const struct probe_point *point = end.point;
    AUTO_FREE char *path = memory_format("events/%s/%s/format", point->group, point->name);
    AUTO_BUFFER struct buffer format = {0};

    if (!strstr(path, "/."))
        tracefs_read(tracefs, path, &format);
    *id = probe_tracepoint_format_parse(buffer_text(&format), parameters);
    if (*id == 0)
        return probe_error(PROBE_MISTAKEN, end.definition, point->name_at,
                           "this kernel has no tracepoint %s:%s; 'perf list tracepoint' lists them",
                           point->group, point->name);
    return 0;
}

int probe_kernel_plan(struct probe_plan *plan, const struct probe_programs *programs,
                      const struct tracefs *tracefs, struct btf *kernel, struct probe_end end)
{
    const struct probe_point *point = end.point;
    struct planned_site site = {0};
    struct probe_parameters parameters;
    int error = 0;

    if (point->kind == PROBE_KERNEL)
        error = describe_function(kernel, end, &parameters);
    else if (point->kind == PROBE_TRACEPOINT)
        error = describe_tracepoint(tracefs, end, &parameters, &site.event_id);
    else if (point->kind == PROBE_BPF)
        parameters = probe_programs_target(programs, end)->parameters;
    else if (!probe_types_of_tracepoint(kernel, point->name, &parameters))
        error = probe_error(PROBE_MISTAKEN, end.definition, point->name_at,
                            "this kernel has no raw tracepoint %s; give a tracepoint's name with "
                            "no category, such as sys_enter",
                            point->name);
    return error ? error : probe_plan_add(plan, end, site, &parameters);
}
