/*
 * Replaces the ever-changing numbers in one process's names with "*", which is called folding. It
 * folds a number like that in "aten::mul, seq = 123", but keeps one that takes only a few values,
 * as in "layer2".
 *
 * A field is a position where a number appears, identified by the text around it. The text before
 * the last ", word" is ignored, so every name that contains ", seq = " shares that field. One
 * thread uses it.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/hash/map.h"

enum gpu_folding {
    /* Folds the fields that are known to change, and learns nothing. */
    GPU_FOLD_KNOWN,
    /* A field changes once it has had about 500 values. */
    GPU_FOLD_PATIENTLY,
    /* A field changes once it has had a few, and gets another. */
    GPU_FOLD_EAGERLY,
    GPU_FOLD_ALL,
};

/* A zeroed one is empty. */
struct gpu_numbers {
    struct map fields;
};

void gpu_numbers_deinit(struct gpu_numbers *numbers);

/* `folded` needs as much room as `text`. Returns whether it differs. */
bool gpu_numbers_fold(struct gpu_numbers *numbers, const char *text, enum gpu_folding folding,
                      char *folded);

size_t gpu_numbers_bytes(const struct gpu_numbers *numbers);
