/* Chooses the few function names that say where a thread was, and fits them into a line. */
#pragma once

#include "lib/profile/waits/wait.h"

#define PLACE_DEPTH 3

/* Strings, innermost first. Unused ones are 0. */
struct wait_place {
    uint32_t names[PLACE_DEPTH];
    /* 1 if the first name is the library function that the second called. */
    uint32_t has_callee;
    /* The source line in the first function that is not that callee, or 0 to show none. */
    uint32_t line;
};

/*
 * The innermost functions of the stack's most telling origin. If the code chose to wait, they
 * follow the library function that it called, and the program's own code has its line.
 */
struct wait_place wait_place_of_waiter(const struct profile *profile, const struct wait *wait);

/* The place of whoever ended the wait, or else only the marker that stands for them. */
struct wait_place wait_place_of_culprit(const struct profile *profile, const struct wait *wait);

/* Appends at most `width` bytes. To fit, it drops packages and parameters, and then callers. */
void wait_place_write(const struct profile *profile, const struct wait_place *place, size_t width,
                      struct buffer *line);

/* Appends at most `width` bytes, which end in "..." if the text has more. */
void wait_text_write(const char *text, size_t width, struct buffer *line);
