#include "daemon/collector/pipeline/source.h"

static int configure(void *state, const struct source_parts *parts)
{
    (void)state;
    return (parts->request->measures & (MEASURE_ALLOC | MEASURE_LAST_HEAP)) != 0;
}

const struct source heap_source = {.configure = configure};
