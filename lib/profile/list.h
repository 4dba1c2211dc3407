/* A list that holds references to sealed profiles. */
#pragma once

#include "lib/profile/profile.h"

struct profile_list {
    VECTOR_FIELDS(struct profile *);
};

#define AUTO_PROFILE_LIST CLEANUP(profile_list_deinit)

/* Releases the profiles too. */
static inline void profile_list_deinit(struct profile_list *list)
{
    vector_for_each(list, profile)
        profile_release(*profile);
    vector_deinit(list);
}
