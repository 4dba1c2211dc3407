/* Finds the word that a user probably meant. */
#pragma once

#include <stddef.h>

/* Start it with the word that was given, then offer each candidate. It borrows them. */
struct nearest {
    const char *word;
    /* NULL until a candidate has been offered. Of equally near ones, the first. */
    const char *best;
    size_t distance;
};

/* Only the first 128 bytes of each are compared, and case does not count. */
void nearest_offer(struct nearest *nearest, const char *candidate);
