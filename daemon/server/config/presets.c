#include "daemon/server/config/presets.h"

static const struct preset {
    const char *name;
    const char *purpose;
    const char *options;
} presets[] = {
    {"light", "the lowest overhead: CPU time only, with no work at context switches",
     "{\"hz\": 19, \"type\": \"cpu\", \"window\": \"30s\"}"},
    {"latency", "why requests are slow: records shorter waits, what ends them, and suspended tasks",
     "{\"hz\": 199, \"type\": \"cpu,offcpu,wakeup,await\", \"window\": \"5s\"}"},
    {"gpu-training", "what keeps GPUs busy and what leaves them idle, for each rank",
     "{\"hz\": 99, \"type\": \"cpu,offcpu,gpu,gpu_idle\", \"env-label\": {\"RANK\": \"rank\"}}"},
};

const char *presets_check_option(void *unused, const char *name)
{
    (void)unused;
    return presets_find(name) ? NULL : "light, latency or gpu-training";
}

const char *presets_find(const char *name)
{
    for (const struct preset *preset = presets; preset < presets + ARRAY_SIZE(presets); preset++) {
        if (strcmp(preset->name, name) == 0)
            return preset->options;
    }
    return NULL;
}

void presets_list(struct buffer *output)
{
    for (const struct preset *preset = presets; preset < presets + ARRAY_SIZE(presets); preset++)
        buffer_format(output, "%-14s%s\n%-14s%s\n", preset->name, preset->purpose, "",
                      preset->options);
}
