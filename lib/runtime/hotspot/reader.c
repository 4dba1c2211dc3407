#include "lib/runtime/reader.h"

static bool recognise(const struct unwind_source *source, struct runtime_facts *facts)
{
    (void)source;
    (void)facts;
    return false;
}

const struct runtime_reader hotspot_reader = {recognise, (const char *const[]){NULL}};
