/* Encodes pprof's samples, which make up most of a file. */
#pragma once

#include "lib/format/pprof/writer.h"

struct pprof_sample {
    const struct profile_total *total;
    const int64_t *values;
    size_t value_count;
    /* Whether it gets the label by which `go tool pprof -diff_base` marks what it subtracts. */
    bool is_base;
    bool omits_first_label;
};

void pprof_pack_sample(struct pprof_writer *writer, struct pprof_sample sample);
