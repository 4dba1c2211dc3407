/*
 * Finds the symbols that loaded libraries export. dlsym will not do inside malloc, since it takes
 * the loader's lock and may allocate. Any thread may call these functions.
 */
#pragma once

#include "shim/common/modules.h"

#define EXPORTED __attribute__((visibility("default")))

/* Its own definition, in the default version, or NULL. */
void *symbols_find_in(const struct link_map *library, const char *name);

/* The first definition after the shim's, as for RTLD_NEXT, or NULL. `definer` may be NULL. */
void *symbols_find_next(const char *name, const struct link_map **definer);

/*
 * Stops the loader from binding anything more to some of the shim's own symbols. A library that is
 * loaded later then gets the definition that it would have had without the shim. Call it before the
 * process has a second thread.
 */
void symbols_withdraw(const char *const *names, size_t count);

bool symbols_is_shim(const struct link_map *library);
