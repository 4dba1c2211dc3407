#include "daemon/collector/kernel/landmarks.h"

#include "lib/arch/arch.h"
#include "lib/base/text.h"

#define OWN_FRAME_LIMIT 8

static bool starts_with_any(const char *name, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(name, *prefixes))
        prefixes++;
    return *prefixes;
}

static enum landmark_kind kind_of(const char *name)
{
    static const char *const tracing[] = {"bpf_trace_run", "__bpf_trace_", "__traceiter_",
                                          "perf_trace_", NULL};
    static const char *const interrupts[] = {ARCH_INTERRUPT_ENTRIES, NULL};

    if (starts_with_any(name, tracing))
        return LANDMARK_TRACING;
    return starts_with_any(name, interrupts) ? LANDMARK_INTERRUPT : LANDMARK_NONE;
}

/* The core kernel's symbols come first, in order of address, as "ADDRESS TYPE NAME". */
void landmarks_load(struct landmarks *landmarks)
{
    if (landmarks->count > 0)
        return;

    AUTO_FCLOSE FILE *symbols = fopen("/proc/kallsyms", "re");
    struct landmark last = {0};
    char line[1024];

    while (symbols && fgets(line, sizeof(line), symbols) && !strchr(line, '[')) {
        char *rest;
        struct landmark next = {strtoull(line, &rest, 16)};

        next.kind = strlen(rest) > 3 ? kind_of(rest + 3) : LANDMARK_NONE;
        if (next.kind != last.kind &&
            (next.address > last.address || (next.address && next.kind))) {
            vector_push(landmarks, next);
            last = next;
        }
    }
}

static enum landmark_kind kind_at(const struct landmarks *landmarks, uint64_t return_address)
{
    size_t after = vector_partition_point(landmarks, landmark, landmark->address < return_address);

    return after > 0 ? landmarks->items[after - 1].kind : LANDMARK_NONE;
}

bool landmarks_is_interrupt(const struct landmarks *landmarks, uint64_t return_address)
{
    return kind_at(landmarks, return_address) == LANDMARK_INTERRUPT;
}

void landmarks_drop_own_frames(const struct landmarks *landmarks, struct kernel_frames *frames)
{
    size_t own = 0;

    for (size_t i = 0; i < frames->count && i < OWN_FRAME_LIMIT; i++) {
        if (kind_at(landmarks, frames->items[i]) == LANDMARK_TRACING)
            own = i + 1;
    }
    vector_remove(frames, 0, own);
}
