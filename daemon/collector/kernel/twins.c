#include "daemon/collector/kernel/twins.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include "bpf/sampler.skel.h"

struct twins {
    struct sampler_bpf *skeleton;
    /* Of the programs that the twins trace. */
    VECTOR(int) descriptors;
    int error;
};

/* NULL unless the program can have a twin. */
static struct bpf_map *find_twin_map(const struct bpf_object *object,
                                     const struct bpf_program *program)
{
    AUTO_FREE char *name = memory_format("%s_twin", bpf_program__name(program));

    return bpf_object__find_map_by_name(object, name);
}

void twins_forgo(struct sampler_bpf *first, const struct bpf_program *program)
{
    struct bpf_map *map = find_twin_map(first->obj, program);

    if (map)
        bpf_map__set_autocreate(map, false);
}

/* Reusing a map gives it the kernel's name for it, so the two lists are paired by their order. */
static int share_maps(const struct sampler_bpf *first, struct sampler_bpf *second)
{
    struct bpf_map *own = NULL;
    struct bpf_map *map;
    int error = 0;

    bpf_object__for_each_map(map, first->obj)
    {
        own = bpf_object__next_map(second->obj, own);

        if (!bpf_map__autocreate(map))
            bpf_map__set_autocreate(own, false);
        else if (!bpf_map__is_internal(map) || map == first->maps.bss)
            error = error ?: bpf_map__reuse_fd(own, bpf_map__fd(map));
    }
    return error;
}

static int aim_tracers(struct twins *twins, const struct traced_functions *traced)
{
    vector_for_each(traced, function) {
        struct bpf_program *twin = bpf_object__find_program_by_name(
            twins->skeleton->obj, bpf_program__name(function->tracer));
        int descriptor = fcntl(function->descriptor, F_DUPFD_CLOEXEC, 0);
        if (descriptor < 0)
            return -errno;

        vector_push(&twins->descriptors, descriptor);
        int error = bpf_program__set_attach_target(twin, descriptor, function->name);
        if (error)
            return error;
    }
    return 0;
}

struct twins *twins_prepare(const struct sampler_bpf *first, const struct traced_functions *traced,
                            uint32_t steppers)
{
    struct twins *twins = NEW(struct twins);
    struct sampler_bpf *second = twins->skeleton = sampler_bpf__open();
    struct bpf_program *program;
    if (!second) {
        twins->error = -errno;
        return twins;
    }

    *second->rodata = *first->rodata;
    second->rodata->settings.steppers = steppers;
    bpf_object__for_each_program(program, second->obj) {
        const struct bpf_map *map = find_twin_map(first->obj, program);

        bpf_program__set_autoload(program, map && bpf_map__autocreate(map));
    }
    twins->error = share_maps(first, second) ?: aim_tracers(twins, traced);
    return twins;
}

int twins_load(struct twins *twins)
{
    int error = twins->error ?: bpf_object__load(twins->skeleton->obj);
    struct bpf_program *program;
    if (error)
        return error;

    bpf_object__for_each_program(program, twins->skeleton->obj) {
        int descriptor = bpf_program__fd(program);

        if (bpf_program__autoload(program))
            error = bpf_map_update_elem(bpf_map__fd(find_twin_map(twins->skeleton->obj, program)),
                                        &(uint32_t){0}, &descriptor, BPF_ANY)
                        ?: error;
    }
    return error;
}

void twins_destroy(struct twins *twins)
{
    vector_for_each(&twins->descriptors, descriptor)
        close(*descriptor);
    vector_deinit(&twins->descriptors);
    sampler_bpf__destroy(twins->skeleton);
    free(twins);
}
