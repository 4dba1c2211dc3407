/* The versions of Ruby whose frames smolder can read. */
#pragma once

#include <stddef.h>

#include "lib/runtime/ruby/layout.h"

/* NULL for any other. */
static inline const struct ruby_layout *ruby_layout_for(unsigned major, unsigned minor)
{
    static const struct ruby_layout layouts[] = {
        /* version, frame_size, body_lines, class_path, class_attached, singleton_flag, last id,
         * thread_link */
        {31, 64, 120, 0, 0, 0x1000, 169, 104},    {32, 64, 112, 0, 0, 0x1000, 169, 56},
        {33, 56, 112, 152, 128, 0x1000, 169, 72}, {34, 56, 112, 152, 128, 0x2000, 170, 72},
        {40, 56, 112, 152, 136, 0x2000, 171, 72},
    };

    for (size_t i = 0; i < sizeof(layouts) / sizeof(*layouts); i++) {
        if (layouts[i].version / 10U == major && layouts[i].version % 10U == minor)
            return &layouts[i];
    }
    return NULL;
}
