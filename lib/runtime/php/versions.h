/* The versions of PHP whose frames smolder can read. */
#pragma once

#include <stddef.h>

#include "lib/runtime/php/layout.h"

struct php_version {
    /* What its extensions are built for. */
    unsigned api;
    const char *name;
    struct php_layout layout;
};

/* NULL for any other. */
static inline const struct php_version *php_version_for(unsigned api)
{
    static const struct php_version versions[] = {
        {20200930, "8.0", {488, 880, 68, 72, 144, 56, 192, 272}},
        {20210902, "8.1", {488, 880, 68, 72, 144, 56, 184, 264}},
        {20220829, "8.2", {488, 880, 80, 88, 152, 72, 184, 264}},
        {20230831, "8.3", {488, 880, 76, 80, 144, 72, 184, 264}},
        {20240924, "8.4", {488, 952, 96, 104, 168, 88, 184, 272}},
        {20250925, "8.5", {512, 976, 96, 104, 168, 88, 184, 272}},
    };

    for (size_t i = 0; i < sizeof(versions) / sizeof(*versions); i++) {
        if (versions[i].api == api)
            return &versions[i];
    }
    return NULL;
}
