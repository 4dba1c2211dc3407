/*
 * Linked into smolderd, it fills slices as only a host far larger than a test machine can: some to
 * the collector's limit, and the rest to just under the server's. No tenant floods. FULL_SLICES
 * names what the entries are:
 *
 * stacks  call paths that never repeat
 * totals  many pairs of a few paths and a few threads
 * names   functions with long names that never repeat
 *
 * It also holds BALLAST MiB, which stand for a collector and inspectors that are at their limits.
 */
#include <stdio.h>
#include <sys/mman.h>

#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/wire.h"

#define ENTRIES (2UL << 20)
#define UNCUT_BYTES (15UL << 20)
#define TENANT_COUNT 16U
#define FIRST_USER 62000U

enum shape {
    STACKS,
    TOTALS,
    NAMES,
};

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
int __real_profile_decode(struct cursor *input, struct profile **profile);
int __wrap_profile_decode(struct cursor *input, struct profile **profile);
/* NOLINTEND(bugprone-reserved-identifier) */

static uint32_t random_below(uint32_t limit)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)((state >> 32) * limit >> 32);
}

__attribute__((constructor)) static void take_ballast(void)
{
    size_t size = strtoul(getenv("BALLAST") ?: "0", NULL, 10) << 20;

    if (size > 0 && mmap(NULL, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
        abort();
}

static uint32_t add_function(struct profile *profile, int width, uint32_t number)
{
    char name[256];

    snprintf(name, sizeof(name), "f%0*u", width, number);
    return profile_add_named_frame(profile, FRAME_NATIVE, name);
}

static void fill(struct profile *profile, enum shape shape, uint32_t tenant, bool is_largest)
{
    AUTO_FREE char *service = memory_format("full%u", tenant);
    uint32_t process = profile_add_number_label(profile, 0, "pid", 1000000 + tenant);
    uint32_t first_thread = random_below(1U << 30);
    uint32_t frames[64];

    process = profile_add_number_label(profile, process, PROFILE_OWNER_KEY, FIRST_USER + tenant);
    process = profile_add_label(profile, process, "service", service);
    for (uint32_t i = 0; i < ARRAY_SIZE(frames); i++)
        frames[i] = add_function(profile, 1, i);

    uint32_t stream = profile_find_stream(profile, PROFILE_TYPE_CPU);
    while (profile_entries(profile) < ENTRIES / TENANT_COUNT * (tenant + 1) &&
           (is_largest || profile_bytes(profile) < UNCUT_BYTES / TENANT_COUNT * (tenant + 1))) {
        struct profile_total total = {stream, .count = 1, .value = 1000};
        uint32_t thread = first_thread + random_below(shape == TOTALS ? 1000 : 8);

        total.labels = profile_add_number_label(profile, process, "tid", thread);
        for (uint32_t depth = shape == STACKS ? 40 : 2; depth > 0; depth--) {
            uint32_t frame = shape == NAMES ? add_function(profile, 200, random_below(1U << 30))
                                            : frames[random_below(ARRAY_SIZE(frames))];

            total.stack = profile_add_stack(profile, total.stack, frame);
        }
        profile_add_total(profile, total);
    }
}

int __wrap_profile_decode(struct cursor *input, struct profile **profile)
{
    static unsigned slice_count;
    AUTO_PROFILE struct profile *real = NULL;
    const char *name = getenv("FULL_SLICES") ?: "";
    enum shape shape = strcmp(name, "totals") == 0  ? TOTALS
                       : strcmp(name, "names") == 0 ? NAMES
                                                    : STACKS;
    int error = __real_profile_decode(input, &real);
    if (error)
        return error;

    *profile = profile_create();
    profile_merge(*profile, real, NULL);
    for (uint32_t tenant = 0; tenant < TENANT_COUNT; tenant++)
        fill(*profile, shape, tenant, slice_count % 8 == 0);
    slice_count++;
    profile_seal(*profile);
    return 0;
}
