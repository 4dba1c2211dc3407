/* Counts new processes and threads, by the stack that started each. */
#include "bpf/sampler.skel.h"
#include "daemon/collector/pipeline/source.h"

static int configure(void *state, const struct source_parts *parts)
{
    (void)state;
    if (!(parts->request->measures & MEASURE_FORKS))
        return 0;

    bpf_program__set_autoload(parts->bpf->progs.sample_fork, true);
    return 1;
}

const struct source forks_source = {
    .first_sample_source = SOURCE_FORKS,
    .sample_source_count = 1,
    .configure = configure,
};
