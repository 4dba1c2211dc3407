/*
 * The field numbers, from pprof.proto, of the fields that are read and written without protobuf-c.
 */
#pragma once

#define PPROF_SAMPLE_FIELD 2
#define PPROF_LOCATION_FIELD 4
#define PPROF_FUNCTION_FIELD 5
#define PPROF_STRING_FIELD 6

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

enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE,
    LOCATION_KIND = PPROF_OWN_FIELD
};

enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER,
    LINE_FIELDS
};

enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_SYSTEM_NAME,
    FUNCTION_FILE,
    FUNCTION_LINE,
    FUNCTION_FIELDS
};
