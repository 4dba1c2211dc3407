#include "lib/gpu/donors.h"

#include "lib/base/hash/mix.h"

/* Past this, they are learned afresh. */
#define ENTRY_LIMIT 65536

/* Takes in the next frame from the root. Returns the hash of the run that it begins, or 0. */
static uint64_t take_frame(uint64_t *hash, const struct runtime_frame *frame)
{
    uint64_t with_code = hash_mix(*hash, frame->key);

    *hash = hash_mix(with_code, (uint32_t)frame->position);
    return frame->ends_run && frame->anchor ? hash_mix(with_code, frame->anchor) : 0;
}

void gpu_donors_add(struct gpu_donors *donors, const struct shim_path *path)
{
    uint64_t hash = 0;

    if (!path->key || path->waiter_count > 0 || path->status != UNWIND_WHOLE || path->python_status)
        return;
    if (donors->paths.count > ENTRY_LIMIT)
        map_deinit(&donors->paths);

    for (size_t i = path->python_count; i-- > 0;) {
        uint64_t run = take_frame(&hash, &shim_path_python(path)[i]);

        if (run)
            map_set(&donors->paths, run, (void *)path->key);
    }
}

/* From the native frame that holds an anchor, outwards. */
static struct gpu_donation donate(const struct shim_path *donor, uint64_t anchor)
{
    const struct unwind_frame *frames = shim_path_native(donor);

    for (size_t i = 0; i + 1 < donor->native_count; i++) {
        if (anchor >= frames[i].stack_pointer && anchor < frames[i + 1].stack_pointer)
            return (struct gpu_donation){&frames[i], donor->native_count - i};
    }
    return (struct gpu_donation){0};
}

struct gpu_donation gpu_donors_find(const struct gpu_donors *donors,
                                    const struct gpu_dictionary *dictionary,
                                    const struct shim_path *path)
{
    const struct runtime_frame *frames = shim_path_python(path) + path->python_count;
    const struct shim_path *donor = NULL;
    uint64_t anchor = 0;
    uint64_t hash = 0;
    size_t count = 0;

    for (; count < path->waiter_count; count++) {
        const struct runtime_frame *frame = &frames[path->waiter_count - 1 - count];
        uint64_t key = (uintptr_t)map_get(&donors->paths, take_frame(&hash, frame));
        const struct shim_path *found =
            key ? gpu_dictionary_find(dictionary, GPU_RECORD_PATH, key) : NULL;

        if (frame->ends_run && !found)
            break;
        if (frame->ends_run) {
            donor = found;
            anchor = frame->anchor;
        }
    }

    struct gpu_donation donation = donor ? donate(donor, anchor) : (struct gpu_donation){0};
    donation.python_count = donation.native ? count : 0;
    return donation;
}
