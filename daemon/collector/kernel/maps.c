#include "daemon/collector/kernel/maps.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

static int change(const struct kernel_map *map, const void *key, const void *value)
{
    return value ? bpf_map_update_elem(map->descriptor, key, value, BPF_ANY)
                 : bpf_map_delete_elem(map->descriptor, key);
}

struct kernel_map kernel_map_of(const struct bpf_map *map)
{
    return (struct kernel_map){change, bpf_map__fd(map)};
}
