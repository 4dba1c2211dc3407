/* The probes of one recording, from options and from files. A zeroed list is empty. */
#pragma once

#include "lib/probe/definition.h"

struct probe_list {
    VECTOR_FIELDS(struct probe_definition);
};

/* These show any mistake. */
bool probe_list_add(struct probe_list *list, const char *text, const char *origin);

/* Takes a definition, or @FILE for one on each of a file's lines. */
bool probe_list_add_option(struct probe_list *list, const char *value);

void probe_list_deinit(struct probe_list *list);
