#include "lib/probe/tracepoint_format.h"

#include "lib/base/text.h"

/* An array of numbers up to this long gives an argument for each. */
#define SPREAD_LIMIT 8

struct field {
    /* What comes before the name. */
    const char *type;
    const char *name;
    bool is_array;
    size_t length;
    size_t offset;
    size_t size;
    bool is_signed;
};

static size_t number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);

    return found ? strtoul(found + strlen(key), NULL, 10) : 0;
}

/* "field:unsigned long args[6];	offset:16;	size:48;	signed:0;" */
static bool parse_field(char *line, struct field *field)
{
    char *declaration = strstr(line, "field:");
    char *end = strchr(line, ';');
    if (!declaration || !end || end < declaration)
        return false;

    *field = (struct field){
        .type = declaration + strlen("field:"),
        .is_array = end[-1] == ']',
        .offset = number_after(end, "offset:"),
        .size = number_after(end, "size:"),
        .is_signed = number_after(end, "signed:"),
    };
    *end = '\0';

    char *bracket = field->is_array ? strrchr(declaration, '[') : NULL;
    if (bracket) {
        field->length = strtoul(bracket + 1, NULL, 10);
        *bracket = '\0';
    }

    char *space = strrchr(declaration, ' ');
    if (!space)
        return false;
    *space = '\0';
    field->name = space + 1;
    return field->offset < PROBE_NO_WORD && field->size < PROBE_NO_WORD - field->offset;
}

static bool is_word_size(size_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/* A system call's fields are all words, in which an int is not widened. */
static void narrow(const char *type, struct probe_fetch *fetch)
{
    static const char *const types[] = {"int", "pid_t", "clockid_t", "key_t", "mqd_t", "__s32"};

    type += text_starts_with(type, "const ") ? strlen("const ") : 0;
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (strcmp(type, types[i]) == 0)
            *fetch = probe_fetch_at(fetch->operand.base, 4, true);
    }
    if (strcmp(type, "unsigned int") == 0)
        *fetch = probe_fetch_at(fetch->operand.base, 4, false);
}

static struct probe_fetch fetch_of(const struct field *field)
{
    struct probe_fetch fetch = probe_fetch_at(field->offset, field->size, field->is_signed);
    bool is_relative = text_starts_with(field->type, "__rel_loc ");

    if (is_relative || text_starts_with(field->type, "__data_loc ")) {
        bool is_string = strstr(field->type, "_loc char[") && field->size == sizeof(uint32_t);

        fetch.form = is_string ? PROBE_FORM_LOCATED_STRING : PROBE_FORM_UNREADABLE;
        fetch.extent = is_relative ? (uint32_t)(field->offset + field->size) : 0;
    } else if (field->is_array && text_ends_with(field->type, "char") &&
               !strstr(field->type, "unsigned") && field->size > 0) {
        fetch = (struct probe_fetch){probe_operand_at(PROBE_NO_WORD, 8, false), PROBE_FORM_ARRAY,
                                     (uint32_t)field->size};
        fetch.operand.displacement = (int64_t)field->offset;
    } else if (field->is_array || !is_word_size(field->size)) {
        fetch.form = PROBE_FORM_UNREADABLE;
    } else if (strchr(field->type, '*')) {
        fetch.form =
            strcmp(field->type, "const char *") == 0 ? PROBE_FORM_STRING : PROBE_FORM_POINTER;
    } else if (field->size == 8) {
        narrow(field->type, &fetch);
    }
    return fetch;
}

static void add_field(struct probe_parameters *parameters, const struct field *field)
{
    struct probe_fetch fetch = fetch_of(field);
    size_t size = field->length ? field->size / field->length : 0;

    if (fetch.form != PROBE_FORM_UNREADABLE || field->length > SPREAD_LIMIT ||
        !is_word_size(size)) {
        probe_parameters_add(parameters, field->name, fetch);
        return;
    }

    for (size_t i = 0; i < field->length; i++) {
        AUTO_FREE char *name = memory_format("%s%zu", field->name, i);

        probe_parameters_add(parameters, name,
                             probe_fetch_at(field->offset + i * size, size, field->is_signed));
    }
}

/* BPF gets other bytes in place of the common fields, and no copies of system calls' strings. */
static bool is_given_to_bpf(const char *name)
{
    return !text_starts_with(name, "common_") && strcmp(name, "__syscall_nr") != 0 &&
           !(text_starts_with(name, "__") && text_ends_with(name, "_val"));
}

uint32_t probe_tracepoint_format_parse(const char *text, struct probe_parameters *parameters)
{
    AUTO_FREE char *copy = memory_copy_string(text);
    struct field field;

    *parameters = (struct probe_parameters){0};
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        if (text_starts_with(line, "\tfield:") && parse_field(line, &field) &&
            is_given_to_bpf(field.name))
            add_field(parameters, &field);
    }
    return (uint32_t)number_after(text, "\nID:");
}
