#include "daemon/collector/sources/probes/types.h"

#include <dirent.h>

#define MODULE_TYPES "/sys/kernel/btf"
#define WORD sizeof(uint64_t)

/* Where the words of a call are. */
struct convention {
    /* How many leading parameters are not the caller's. */
    uint32_t hidden_count;
    /* NULL for an array. */
    const struct probe_parameters *registers;
};

static const struct btf_type *bare_type(const struct btf *types, uint32_t id, bool *is_constant)
{
    const struct btf_type *type = btf__type_by_id(types, id);

    while (type && (btf_is_mod(type) || btf_is_typedef(type))) {
        *is_constant |= btf_is_const(type);
        type = btf__type_by_id(types, type->type);
    }
    return type;
}

/* What is not constant is more often a buffer that has yet to be filled. */
static bool is_text(const struct btf *types, const struct btf_type *pointer)
{
    bool is_constant = false;
    const struct btf_type *target = bare_type(types, pointer->type, &is_constant);

    return is_constant && target && btf_is_int(target) &&
           strcmp(btf__name_by_offset(types, target->name_off), "char") == 0;
}

static struct probe_fetch give_type(const struct btf *types, uint32_t id, struct probe_fetch word)
{
    const struct btf_type *type = bare_type(types, id, &(bool){false});

    if (type && btf_is_ptr(type)) {
        word.form = is_text(types, type) ? PROBE_FORM_STRING : PROBE_FORM_POINTER;
    } else if (type && (btf_is_int(type) || btf_is_any_enum(type) || btf_is_composite(type)) &&
               type->size > 0 && type->size <= WORD) {
        word.operand.size = (uint8_t)type->size;
        word.operand.is_signed = btf_is_int(type) ? btf_int_encoding(type) & BTF_INT_SIGNED
                                                  : btf_is_any_enum(type) && btf_kflag(type);
        word.form = word.operand.is_signed ? PROBE_FORM_SIGNED : PROBE_FORM_UNSIGNED;
    } else {
        word.form = PROBE_FORM_UNREADABLE;
    }
    return word;
}

static struct probe_fetch word_at(struct convention convention, size_t index)
{
    if (!convention.registers)
        return probe_fetch_at(index * WORD, WORD, false);
    return index < convention.registers->count ? convention.registers->items[index].fetch
                                               : (struct probe_fetch){0};
}

static void describe(const struct btf *types, const struct btf_type *prototype,
                     struct convention convention, struct probe_parameters *parameters)
{
    size_t word = 0;

    *parameters = (struct probe_parameters){.has_result = prototype->type != 0};
    for (uint32_t i = convention.hidden_count; i < btf_vlen(prototype); i++) {
        const struct btf_param *parameter = &btf_params(prototype)[i];
        int64_t size = parameter->type ? btf__resolve_size(types, parameter->type) : -1;
        if (size < 0)
            break;

        /* A structure takes two words, or if it is larger, goes on the stack. */
        struct probe_fetch fetch = give_type(types, parameter->type, word_at(convention, word));
        if (fetch.operand.is_memory)
            fetch.form = PROBE_FORM_UNREADABLE;
        word += size > (int64_t)(2 * WORD) ? 0 : ((size_t)size + WORD - 1) / WORD;
        probe_parameters_add(parameters, btf__name_by_offset(types, parameter->name_off), fetch);
    }

    parameters->result =
        give_type(types, prototype->type,
                  convention.registers ? convention.registers->result : word_at(convention, word));
}

static bool describe_named(const struct btf *types, const char *name, uint32_t kind,
                           struct convention convention, struct probe_parameters *parameters)
{
    int id = btf__find_by_name_kind(types, name, kind);
    const struct btf_type *type = id > 0 ? btf__type_by_id(types, (uint32_t)id) : NULL;

    while (type && !btf_is_func_proto(type))
        type = type->type ? btf__type_by_id(types, type->type) : NULL;
    if (type)
        describe(types, type, convention, parameters);
    return type;
}

static bool search(struct btf *kernel, const char *name, uint32_t kind,
                   struct convention convention, struct probe_parameters *parameters)
{
    bool is_found = describe_named(kernel, name, kind, convention, parameters);
    DIR *modules = is_found ? NULL : opendir(MODULE_TYPES);

    for (const struct dirent *entry; modules && !is_found && (entry = readdir(modules));) {
        if (*entry->d_name == '.' || strcmp(entry->d_name, "vmlinux") == 0)
            continue;

        AUTO_FREE char *path = memory_format(MODULE_TYPES "/%s", entry->d_name);
        struct btf *module = btf__parse_raw_split(path, kernel);
        is_found = module && describe_named(module, name, kind, convention, parameters);
        btf__free(module);
    }

    if (modules)
        closedir(modules);
    return is_found;
}

bool probe_types_of_function(struct btf *kernel, const char *name,
                             struct probe_parameters *parameters)
{
    struct probe_parameters registers;

    probe_parameters_of_c(&registers);
    return search(kernel, name, BTF_KIND_FUNC, (struct convention){0, &registers}, parameters);
}

/* Its own type has no names, which the functions that are made for it do. */
bool probe_types_of_tracepoint(struct btf *kernel, const char *name,
                               struct probe_parameters *parameters)
{
    static const char *const prefixes[] = {"__probestub_", "__traceiter_", "__bpf_trace_"};
    struct convention convention = {.hidden_count = 1};
    AUTO_FREE char *own = memory_format("btf_trace_%s", name);

    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        AUTO_FREE char *function = memory_format("%s%s", prefixes[i], name);

        if (search(kernel, function, BTF_KIND_FUNC, convention, parameters))
            return true;
    }
    return search(kernel, own, BTF_KIND_TYPEDEF, convention, parameters);
}

void probe_types_of_bpf(const struct btf *program, uint32_t function,
                        struct probe_parameters *parameters)
{
    describe(program, btf__type_by_id(program, btf__type_by_id(program, function)->type),
             (struct convention){0}, parameters);
}
