/* The profile types that users ask for by name, and how to select them from a profile. */
#pragma once

#include "lib/profile/profile.h"

#define PROFILE_TYPE_LIMIT 24
#define PROFILE_TYPE_SIZE 64

struct profile_types {
    size_t count;
    char names[PROFILE_TYPE_LIMIT][PROFILE_TYPE_SIZE];
};

/* pprof's readers allow no '-' in a type, so it equals '_'. */
bool profile_type_equals(const char *left, const char *right);

/* The name that those readers get, with a suffix, for the caller to free. */
char *profile_type_column(const char *type, const char *suffix);

/* Whether it is neither an event nor a probe. */
bool profile_type_is_built_in(const char *type);

/* Whether its values are time off a CPU, most of which idle threads spend. */
bool profile_type_is_waiting(const char *type);

/* Whether it is read where a window or a request ends, and only its latest reading counts. */
bool profile_type_is_level(const char *type);

/* Any type that is not one of ours is an event, and is counted. */
const char *profile_type_unit(const char *type);

bool profile_types_has(const struct profile_types *types, const char *type);

/* These add only what is missing, and fail if there is no room. A list has commas. */
int profile_types_add(struct profile_types *types, const char *type);
int profile_types_add_list(struct profile_types *types, const char *list);

/* Whether a stream of this type goes into any of the types. */
bool profile_types_need(const struct profile_types *types, const char *stream);

/*
 * Returns a sealed profile whose streams are these types, in this order, even if they are empty.
 * No source fills `wall`: it is made here, of `cpu` and `offcpu`. See also last_heaps.h.
 */
struct profile *profile_select(const struct profile *profile, const struct profile_types *types);
