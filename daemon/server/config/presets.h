/* Presets are named sets of options. The configuration file and the flags both override them. */
#pragma once

#include "lib/base/buffer.h"

/* An option setter that only checks the name. */
const char *presets_check_option(void *unused, const char *name);

/* Its options as JSON, or NULL if there is no such preset. */
const char *presets_find(const char *name);

void presets_list(struct buffer *output);
