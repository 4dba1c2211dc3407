#include "daemon/collector/sources/probes/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "bpf/sampler.skel.h"
#include "lib/base/text.h"

/* Each takes about 50 KiB, and few CPUs mean more threads that can be preempted on each. */
#define CONTEXTS_IN_ALL 256
#define CONTEXTS_AT_LEAST 4

static enum direct_kind direct_kind_of(const struct probe_point *point)
{
    if (point->kind == PROBE_BPF)
        return point->is_return ? DIRECT_BPF_RETURN : DIRECT_BPF_ENTRY;
    return point->kind == PROBE_RAW_TRACEPOINT ? DIRECT_RAW_TRACEPOINT : DIRECT_KIND_COUNT;
}

static bool has_kind(const struct probe_programs *programs, enum probe_kind kind)
{
    return programs->kinds >> kind & 1;
}

int probe_programs_reserve(struct probe_programs *programs, struct probe_end end)
{
    enum direct_kind kind = direct_kind_of(end.point);

    programs->kinds |= 1U << end.point->kind;
    programs->has_kernel_returns |= end.point->kind == PROBE_KERNEL && end.point->is_return;
    if (kind == DIRECT_KIND_COUNT)
        return 0;
    if (programs->direct_counts[kind] == DIRECT_PROGRAM_LIMIT)
        return probe_error(PROBE_MISTAKEN, end.definition, end.point->at,
                           "there may be at most %d probes of this kind", DIRECT_PROGRAM_LIMIT);

    struct direct_program *program = &programs->direct[kind][programs->direct_counts[kind]++];
    program->end = end;
    if (kind == DIRECT_RAW_TRACEPOINT)
        return 0;

    program->target = NEW(struct bpf_target);
    program->target->descriptor = -1;
    return probe_bpf_find(end, program->target);
}

void probe_programs_deinit(struct probe_programs *programs)
{
    for (size_t kind = DIRECT_BPF_ENTRY; kind < DIRECT_KIND_COUNT; kind++) {
        for (size_t i = 0; i < programs->direct_counts[kind]; i++) {
            cleanup_descriptor(&programs->direct[kind][i].target->descriptor);
            free(programs->direct[kind][i].target);
        }
    }
    *programs = (struct probe_programs){0};
}

static void configure(const struct probe_programs *programs, struct sampler_settings *settings)
{
    int cpu_count = MAXIMUM(libbpf_num_possible_cpus(), 1);
    int share = MAXIMUM(CONTEXTS_IN_ALL / cpu_count, CONTEXTS_AT_LEAST);

    settings->has_breakpoints = has_kind(programs, PROBE_USER) || has_kind(programs, PROBE_USDT);
    settings->has_kernel_returns = programs->has_kernel_returns;
    settings->probes_take_stacks = programs->takes_stacks;
    settings->collector_pid = (uint32_t)getpid();
    settings->front_end_pid = (uint32_t)getppid();
    if (programs->kinds)
        settings->probe_context_count = (uint32_t)MINIMUM(share, PROBE_CONTEXT_LIMIT);
}

static bool is_probe(const struct bpf_program *program)
{
    return text_starts_with(bpf_program__name(program), "probe_");
}

static void forgo_twins(struct sampler_bpf *skeleton)
{
    struct bpf_program *program;

    bpf_object__for_each_program(program, skeleton->obj) {
        if (is_probe(program))
            twins_forgo(skeleton, program);
    }
}

static struct bpf_program *direct_program(const struct sampler_bpf *skeleton, size_t kind,
                                          size_t number)
{
    static const char *const names[DIRECT_KIND_COUNT] = {"raw", "entry", "exit"};
    AUTO_FREE char *name = memory_format("probe_%s_%zu", names[kind], number);

    return bpf_object__find_program_by_name(skeleton->obj, name);
}

static void size_maps(struct sampler_bpf *skeleton, const struct sampler_settings *settings)
{
    bpf_map__set_max_entries(skeleton->maps.probe_space,
                             MAXIMUM(settings->probe_context_count, 1U));
    bpf_map__set_autocreate(skeleton->maps.probe_space, settings->probe_context_count > 0);
    bpf_map__set_autocreate(skeleton->maps.probe_sites, settings->probe_context_count > 0);
    bpf_map__set_autocreate(skeleton->maps.breakpoints, settings->has_breakpoints);
    bpf_map__set_autocreate(skeleton->maps.call_marks, settings->has_breakpoints);
}

int probe_programs_choose(struct probe_programs *programs, struct sampler_bpf *skeleton)
{
    struct sampler_settings *settings = &skeleton->rodata->settings;
    int error = 0;

    programs->skeleton = skeleton;
    configure(programs, settings);
    size_maps(skeleton, settings);
    if (!programs->takes_stacks)
        forgo_twins(skeleton);

    bpf_program__set_autoload(skeleton->progs.probe_touch, settings->has_breakpoints);
    bpf_program__set_autoload(skeleton->progs.probe_user, settings->has_breakpoints);
    bpf_program__set_autoload(skeleton->progs.watch_generations, settings->has_breakpoints);
    bpf_program__set_autoload(skeleton->progs.probe_kernel, has_kind(programs, PROBE_KERNEL));
    bpf_program__set_autoload(skeleton->progs.probe_tracepoint,
                              has_kind(programs, PROBE_TRACEPOINT));

    for (size_t kind = 0; kind < DIRECT_KIND_COUNT; kind++) {
        for (size_t i = 0; !error && i < DIRECT_PROGRAM_LIMIT; i++) {
            struct bpf_program *program = direct_program(skeleton, kind, i);
            const struct bpf_target *target = programs->direct[kind][i].target;

            bpf_program__set_autoload(program, i < programs->direct_counts[kind]);
            bpf_program__set_autoattach(program, false);
            if (target)
                error =
                    bpf_program__set_attach_target(program, target->descriptor, target->function);
        }
    }
    return error;
}

static size_t direct_number(const struct probe_programs *programs, struct probe_end end)
{
    const struct direct_program *direct = programs->direct[direct_kind_of(end.point)];
    size_t number = 0;

    while (direct[number].end.point != end.point)
        number++;
    return number;
}

const struct bpf_target *probe_programs_target(const struct probe_programs *programs,
                                               struct probe_end end)
{
    return programs->direct[direct_kind_of(end.point)][direct_number(programs, end)].target;
}

void probe_programs_list_traced(const struct probe_programs *programs,
                                struct traced_functions *traced)
{
    for (size_t kind = DIRECT_BPF_ENTRY; kind < DIRECT_KIND_COUNT; kind++) {
        for (size_t i = 0; i < programs->direct_counts[kind]; i++) {
            const struct bpf_target *target = programs->direct[kind][i].target;

            vector_push(traced,
                        ((struct traced_function){direct_program(programs->skeleton, kind, i),
                                                  target->descriptor, target->function}));
        }
    }
}

static bool reads_memory(const struct probe_site *site)
{
    for (uint32_t i = 0; i < site->argument_count; i++) {
        if (site->arguments[i].operand.is_memory || site->arguments[i].form >= PROBE_FORM_STRING)
            return true;
    }
    return false;
}

static struct bpf_program *assign_program(struct probe_programs *programs, struct probe_end end,
                                          uint32_t index)
{
    struct sampler_bpf *skeleton = programs->skeleton;
    enum direct_kind kind = direct_kind_of(end.point);

    if (probe_point_is_user(end.point))
        return skeleton->progs.probe_user;
    if (kind == DIRECT_KIND_COUNT)
        return end.point->kind == PROBE_KERNEL ? skeleton->progs.probe_kernel
                                               : skeleton->progs.probe_tracepoint;

    size_t number = direct_number(programs, end);
    skeleton->bss->direct_sites[kind][number] = index;
    return direct_program(skeleton, kind, number);
}

int probe_programs_install(struct probe_programs *programs, struct probe_end end, uint32_t index,
                           const struct planned_site *site, struct site_programs *chosen)
{
    struct sampler_bpf *skeleton = programs->skeleton;
    uint32_t place = (uint32_t)(site->offset % ARCH_PAGE_SIZE);

    if (bpf_map_update_elem(bpf_map__fd(skeleton->maps.probe_sites), &index, &site->site,
                            BPF_ANY) ||
        (site->site.is_user && bpf_map_update_elem(bpf_map__fd(skeleton->maps.breakpoints), &place,
                                                   &site->pushes, BPF_ANY)))
        return -errno;

    *chosen = (struct site_programs){0};
    if (site->site.is_user &&
        (reads_memory(&site->site) || (site->site.has_partner && reads_memory(&site[1].site))))
        chosen->descriptors[chosen->count++] = bpf_program__fd(skeleton->progs.probe_touch);
    chosen->descriptors[chosen->count++] = bpf_program__fd(assign_program(programs, end, index));
    return 0;
}

uint64_t probe_programs_count_misses(const struct probe_programs *programs)
{
    struct bpf_program *program;
    uint64_t misses = 0;

    bpf_object__for_each_program(program, programs->skeleton->obj) {
        struct bpf_prog_info about = {0};

        if (bpf_program__autoload(program) && is_probe(program) &&
            !bpf_obj_get_info_by_fd(bpf_program__fd(program), &about, &(uint32_t){sizeof(about)}))
            misses += about.recursion_misses;
    }
    return misses;
}
