/*
 * Parses a probe definition. docs/commands/probes.md has the syntax. Nothing here looks at the
 * host.
 */
#pragma once

#include "lib/probe/definition.h"

/* Copies the strings. The definition needs freeing even if this fails, which it does not log. */
bool probe_definition_parse(struct probe_definition *definition, const char *text,
                            const char *origin, struct probe_mistake *mistake);
