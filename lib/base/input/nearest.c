#include "lib/base/input/nearest.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/macros.h"

#define COMPARED_LENGTH 128

/* The fewest letters to add, remove or change. */
static size_t edit_distance(const char *left, const char *right)
{
    size_t left_length = strnlen(left, COMPARED_LENGTH);
    size_t right_length = strnlen(right, COMPARED_LENGTH);
    size_t row[COMPARED_LENGTH + 1];

    for (size_t j = 0; j <= right_length; j++)
        row[j] = j;

    for (size_t i = 0; i < left_length; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 0; j < right_length; j++) {
            size_t changed =
                diagonal + (tolower((unsigned char)left[i]) != tolower((unsigned char)right[j]));
            size_t shifted = MINIMUM(row[j], row[j + 1]) + 1;

            diagonal = row[j + 1];
            row[j + 1] = MINIMUM(changed, shifted);
        }
    }
    return row[right_length];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t distance = edit_distance(nearest->word, candidate);

    if (!nearest->best || distance < nearest->distance) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}
