#include "lib/probe/parameters.h"

#include "lib/probe/mistake.h"

struct probe_operand probe_operand_at(size_t offset, size_t size, bool is_signed)
{
    return (struct probe_operand){.base = (uint16_t)offset,
                                  .index = PROBE_NO_WORD,
                                  .size = (uint8_t)size,
                                  .is_signed = is_signed};
}

struct probe_fetch probe_fetch_at(size_t offset, size_t size, bool is_signed)
{
    return (struct probe_fetch){probe_operand_at(offset, size, is_signed),
                                is_signed ? PROBE_FORM_SIGNED : PROBE_FORM_UNSIGNED};
}

void probe_parameters_add(struct probe_parameters *parameters, const char *name,
                          struct probe_fetch fetch)
{
    if (parameters->count == PROBE_PARAMETER_LIMIT)
        return;

    struct probe_parameter *parameter = &parameters->items[parameters->count];
    if (name && *name)
        snprintf(parameter->name, sizeof(parameter->name), "%s", name);
    else
        snprintf(parameter->name, sizeof(parameter->name), "arg%zu", parameters->count);
    parameter->fetch = fetch;
    parameters->usual_count = ++parameters->count;
}

static const struct probe_fetch *find_fetch(const struct probe_parameters *parameters,
                                            const struct probe_argument *argument)
{
    if (argument->selector == PROBE_RETURN_VALUE)
        return parameters->has_result ? &parameters->result : NULL;

    for (size_t i = 0; i < parameters->count; i++) {
        if (argument->selector == PROBE_BY_INDEX
                ? argument->index == i
                : strcmp(argument->source, parameters->items[i].name) == 0)
            return &parameters->items[i].fetch;
    }
    return NULL;
}

static bool report_absence(const struct probe_parameters *parameters,
                           const struct probe_point *point, const struct probe_argument *argument,
                           struct probe_mistake *mistake)
{
    AUTO_BUFFER struct buffer known = {0};

    if (argument->selector == PROBE_RETURN_VALUE)
        return probe_mistake_set(mistake, argument->at, "%s returns nothing", point->name);

    for (size_t i = 0; i < parameters->usual_count; i++)
        buffer_format(&known, "%s%s", i ? ", " : "", parameters->items[i].name);
    return probe_mistake_set(mistake, argument->at, "%s has no argument %s; it has %s", point->name,
                             argument->source, known.count ? buffer_text(&known) : "none");
}

/* Returns false if it cannot be read as that type. */
static bool apply_type(const struct probe_argument *argument, struct probe_fetch *fetch)
{
    if (argument->size == 0 || fetch->form == PROBE_FORM_UNREADABLE)
        return true;
    if (fetch->form > PROBE_FORM_STRING)
        return argument->form == PROBE_FORM_STRING;

    fetch->form = argument->form;
    if (argument->form == PROBE_FORM_STRING && fetch->extent)
        fetch->form = PROBE_FORM_COUNTED_STRING;

    /* A wider type must not take in what lies beside it. */
    if (argument->size <= fetch->operand.size) {
        fetch->operand.size = argument->size;
        fetch->operand.is_signed = argument->form == PROBE_FORM_SIGNED;
    }
    return true;
}

static bool add_fetch(struct probe_site *site, struct probe_fetch fetch, const char *name,
                      size_t at, struct probe_names *names, struct probe_mistake *mistake)
{
    if (site->argument_count == PROBE_ARGUMENT_LIMIT)
        return probe_mistake_set(mistake, at, "that is more than %d arguments; list those you need",
                                 PROBE_ARGUMENT_LIMIT);
    if (!probe_names_add(names, name))
        return probe_mistake_set(mistake, at,
                                 "two arguments are called %s; add /name(OTHER) to one", name);

    site->arguments[site->argument_count++] = fetch;
    return true;
}

static bool bind_all(const struct probe_parameters *parameters, const struct probe_point *point,
                     size_t at, struct probe_site *site, struct probe_names *names,
                     struct probe_mistake *mistake)
{
    if (point->is_return)
        return !parameters->has_result ||
               add_fetch(site, parameters->result, "ret", at, names, mistake);

    for (size_t i = 0; i < parameters->usual_count; i++) {
        const struct probe_parameter *parameter = &parameters->items[i];

        if (!add_fetch(site, parameter->fetch, parameter->name, at, names, mistake))
            return false;
    }
    return true;
}

static bool bind_one(const struct probe_parameters *parameters, const struct probe_point *point,
                     const struct probe_argument *argument, struct probe_site *site,
                     struct probe_names *names, struct probe_mistake *mistake)
{
    const struct probe_fetch *found = find_fetch(parameters, argument);
    if (!found)
        return report_absence(parameters, point, argument, mistake);

    struct probe_fetch fetch = *found;
    if (fetch.form == PROBE_FORM_UNREADABLE && argument->selector != PROBE_RETURN_VALUE)
        return probe_mistake_set(
            mistake, argument->at,
            "%s of %s is not an integer, pointer or string that can be read; leave it out",
            argument->source, point->name);
    if (!apply_type(argument, &fetch) || (argument->is_weight && fetch.form >= PROBE_FORM_STRING))
        return probe_mistake_set(mistake, argument->at, "%s of %s is a string, not a number",
                                 argument->source, point->name);

    if (argument->is_weight)
        site->weight = (uint8_t)site->argument_count;
    return add_fetch(site, fetch, probe_argument_name(argument), argument->at, names, mistake);
}

bool probe_parameters_bind(const struct probe_parameters *parameters,
                           const struct probe_point *point, struct probe_site *site,
                           struct probe_names *names, struct probe_mistake *mistake)
{
    site->weight = PROBE_WEIGHS_ONE;
    site->argument_count = 0;

    for (size_t i = 0; i < point->argument_count; i++) {
        const struct probe_argument *argument = &point->arguments[i];

        if (argument->selector == PROBE_EVERY_ARGUMENT
                ? !bind_all(parameters, point, argument->at, site, names, mistake)
                : !bind_one(parameters, point, argument, site, names, mistake))
            return false;
    }
    return true;
}
