/* Small general-purpose macros. Each evaluates its arguments once. */
#pragma once

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define MINIMUM(left, right) \
    ({ \
        __auto_type minimum_left = (left); \
        __auto_type minimum_right = (right); \
        minimum_left < minimum_right ? minimum_left : minimum_right; \
    })

#define MAXIMUM(left, right) \
    ({ \
        __auto_type maximum_left = (left); \
        __auto_type maximum_right = (right); \
        maximum_left > maximum_right ? maximum_left : maximum_right; \
    })

/* -1, 0 or 1, for a qsort comparison. */
#define COMPARE(left, right) \
    ({ \
        __auto_type compare_left = (left); \
        __auto_type compare_right = (right); \
        (compare_left > compare_right) - (compare_left < compare_right); \
    })

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* A macro's value as a string literal, so that a message states the limit that is enforced. */
#define STRINGIFY(macro) STRINGIFY_TEXT(macro)
#define STRINGIFY_TEXT(text) #text
