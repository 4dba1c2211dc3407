#include "lib/gpu/status.h"

#define GPU_STATE_ENTRY(name, key, text) [GPU_##name] = {key, text},

static const struct {
    const char *key;
    const char *text;
} states[GPU_STATE_COUNT] = {{"unknown"}, GPU_STATES(GPU_STATE_ENTRY)};

const char *gpu_state_key(enum gpu_state state)
{
    return states[state % GPU_STATE_COUNT].key;
}

void gpu_status_explain(const struct gpu_status *status, struct buffer *text)
{
    const char *explanation = states[status->state % GPU_STATE_COUNT].text;

    if (explanation)
        buffer_append_text(text, explanation);
    if (status->state == GPU_FAILED && status->error > 0)
        buffer_format(text, " (CUPTI's error %d)", (int)status->error);
    else if (status->state == GPU_FAILED)
        buffer_format(text, " (%s)", strerror(-(int)status->error));
}
