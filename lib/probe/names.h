/* The names of a probe's arguments, and the templates that refer to those names. */
#pragma once

#include "lib/probe/definition.h"

struct probe_names {
    /* There may be others, which only the host can tell. */
    bool is_open;
    /* Those before this are the beginning's. */
    size_t first_of_end;
    size_t count;
    char items[2 * PROBE_ARGUMENT_LIMIT][PROBE_NAME_SIZE];
};

/* Returns the name as it was added, which may have a prefix, or NULL if it is taken. */
const char *probe_names_add(struct probe_names *names, const char *name);

bool probe_names_check_template(const struct probe_names *names,
                                const struct probe_definition *definition,
                                struct probe_mistake *mistake);

/* Appends text that a template is to show as it is. */
void probe_template_escape(struct buffer *template, const char *text);
