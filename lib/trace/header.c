#include "lib/trace/header.h"

void trace_header_deinit(struct trace_header *header)
{
    vector_for_each(&header->labels, label) {
        free(label->key);
        free(label->value);
    }
    vector_for_each(&header->counters, name)
        free(*name);
    vector_for_each(&header->probes, probe) {
        free(probe->definition);
        free(probe->name);
        free(probe->track);
    }

    free(header->host);
    free(header->kernel);
    free(header->version);
    vector_deinit(&header->labels);
    vector_deinit(&header->counters);
    vector_deinit(&header->probes);
}
