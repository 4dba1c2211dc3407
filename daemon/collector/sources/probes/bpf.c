#include "daemon/collector/sources/probes/bpf.h"

#include <bpf/bpf.h>

#include "daemon/collector/sources/probes/types.h"
#include "lib/base/input/units.h"

/* The kernel allows no more. */
#define FUNCTION_LIMIT 256

struct loaded_program {
    int descriptor;
    struct bpf_prog_info about;
    /* NULL if it was loaded without. */
    struct btf *types;
    /* The first is the program itself. */
    struct bpf_func_info functions[FUNCTION_LIMIT];
};

static void close_program(struct loaded_program *program)
{
    cleanup_descriptor(&program->descriptor);
    btf__free(program->types);
}

static bool open_program(uint32_t id, struct loaded_program *program)
{
    uint32_t size = sizeof(program->about);

    *program = (struct loaded_program){bpf_prog_get_fd_by_id(id)};
    program->about.nr_func_info = FUNCTION_LIMIT;
    program->about.func_info_rec_size = sizeof(*program->functions);
    program->about.func_info = (uintptr_t)program->functions;
    if (program->descriptor < 0 ||
        bpf_obj_get_info_by_fd(program->descriptor, &program->about, &size))
        return false;

    if (program->about.btf_id && program->about.nr_func_info > 0)
        program->types = btf__load_from_kernel_by_id(program->about.btf_id);
    return true;
}

static const char *function_name(const struct loaded_program *program, uint32_t index)
{
    const struct btf_type *type =
        btf__type_by_id(program->types, program->functions[index].type_id);

    return type ? btf__name_by_offset(program->types, type->name_off) : "";
}

static bool is_named(uint32_t id, const char *name)
{
    CLEANUP(close_program) struct loaded_program program;

    /* The kernel's own copy of the name is cut short. */
    return open_program(id, &program) &&
           (strcmp(name, program.about.name) == 0 ||
            (program.types && strcmp(name, function_name(&program, 0)) == 0));
}

static int find_id(struct probe_end end, const char *name, uint32_t *found)
{
    AUTO_BUFFER struct buffer ids = {0};
    size_t count = 0;
    uint64_t number;

    if (units_parse_number(name, 1, UINT32_MAX, &number) == 0) {
        *found = (uint32_t)number;
        return 0;
    }

    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        if (is_named(id, name)) {
            buffer_format(&ids, "%s%u", count++ ? ", " : "", id);
            *found = id;
        }
    }

    if (count > 1)
        return probe_error(PROBE_MISTAKEN, end.definition, end.point->name_at,
                           "%zu BPF programs are called %s; write the id of one: %s", count, name,
                           buffer_text(&ids));
    return 0;
}

/* With a program that does nothing, since the failure of ours would not say which probe it was. */
static int try_tracing(const struct loaded_program *program, uint32_t function, bool is_return)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                       {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options,
                .expected_attach_type = is_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
                .attach_prog_fd = (uint32_t)program->descriptor, .attach_btf_id = function);
    AUTO_CLOSE int trial = bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "Dual BSD/GPL", nothing,
                                         ARRAY_SIZE(nothing), &options);

    return MINIMUM(trial, 0);
}

static int take_function(struct probe_end end, struct loaded_program *program, uint32_t index,
                         struct bpf_target *target)
{
    const struct probe_point *point = end.point;
    uint32_t function = program->functions[index].type_id;
    int error = try_tracing(program, function, point->is_return);

    if (error)
        return probe_error(error, end.definition, point->at,
                           "this kernel refuses %s probes of %s (%s); they need fentry and fexit, "
                           "and cannot probe a program that is itself fentry or fexit",
                           point->spelling, point->name, strerror(-error));

    probe_types_of_bpf(program->types, function, &target->parameters);
    snprintf(target->function, sizeof(target->function), "%s", function_name(program, index));
    target->descriptor = TAKE_DESCRIPTOR(program->descriptor);
    return 0;
}

int probe_bpf_find(struct probe_end end, struct bpf_target *target)
{
    const struct probe_point *point = end.point;
    const char *name = point->group ? point->group : point->name;
    CLEANUP(close_program) struct loaded_program program = {-1};
    uint32_t id = 0;

    int error = find_id(end, name, &id);
    if (error)
        return error;
    if (!open_program(id, &program))
        return probe_error(PROBE_MISTAKEN, end.definition, point->name_at,
                           "no BPF program %s is loaded; 'bpftool prog' lists them", name);
    if (!program.types)
        return probe_error(-ENOTSUP, end.definition, point->name_at,
                           "%s was loaded without BTF, which tracing it needs; compile it with -g",
                           name);

    for (uint32_t i = 0; i < program.about.nr_func_info && i < FUNCTION_LIMIT; i++) {
        if (!point->group || strcmp(point->name, function_name(&program, i)) == 0)
            return take_function(end, &program, i, target);
    }
    return probe_error(
        PROBE_MISTAKEN, end.definition, point->name_at,
        "the BPF program %s has no function %s; an inlined function cannot be probed", name,
        point->name);
}
