/*
 * Lists the parameters that can be read at a probe site, and selects those that a definition asks
 * for.
 */
#pragma once

#include "lib/probe/names.h"

#define PROBE_PARAMETER_LIMIT 64

struct probe_parameter {
    char name[PROBE_NAME_SIZE];
    struct probe_fetch fetch;
};

/* Plain data. A zeroed one has none. */
struct probe_parameters {
    size_t count;
    /* How many of them `*` stands for. */
    size_t usual_count;
    struct probe_parameter items[PROBE_PARAMETER_LIMIT];
    bool has_result;
    struct probe_fetch result;
};

/* The context's word at an offset. */
struct probe_operand probe_operand_at(size_t offset, size_t size, bool is_signed);

/* The same as a number. */
struct probe_fetch probe_fetch_at(size_t offset, size_t size, bool is_signed);

/* With no name, it is called after its index. Any past the limit is left out. */
void probe_parameters_add(struct probe_parameters *parameters, const char *name,
                          struct probe_fetch fetch);

/*
 * The words of a function of which only the calling convention is known. Each architecture's folder
 * implements these.
 */
void probe_parameters_of_c(struct probe_parameters *parameters);
void probe_parameters_of_go(struct probe_parameters *parameters);

/* Sets the site's arguments and its weight, and adds their names. */
bool probe_parameters_bind(const struct probe_parameters *parameters,
                           const struct probe_point *point, struct probe_site *site,
                           struct probe_names *names, struct probe_mistake *mistake);
