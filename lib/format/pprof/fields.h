/*
 * The field numbers, from pprof.proto, of the fields that are read and written without protobuf-c.
 */
#pragma once

#define PPROF_SAMPLE_FIELD 2

/* The first of those that are ours alone. */
#define PPROF_OWN_FIELD 1000

enum {
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE,
    SAMPLE_LABEL,
    SAMPLE_LOSS = PPROF_OWN_FIELD
};

enum {
    LABEL_KEY = 1,
    LABEL_TEXT,
    LABEL_NUMBER,
    LABEL_UNIT
};
