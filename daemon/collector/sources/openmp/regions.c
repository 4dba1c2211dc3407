#include "daemon/collector/sources/openmp/regions.h"

#include "daemon/collector/stacks/runtimes/chains.h"
#include "lib/base/text.h"

static const struct {
    const char *name;
    enum openmp_code code;
} libraries[] = {
    {"libgomp", OPENMP_CODE_GNU},        {"libomp", OPENMP_CODE_LLVM},
    {"libiomp5", OPENMP_CODE_LLVM},      {"libc", OPENMP_CODE_SYSTEM},
    {"libpthread", OPENMP_CODE_SYSTEM},  {"ld", OPENMP_CODE_SYSTEM},
    {VDSO_PATH, OPENMP_CODE_SYSTEM},     {"libjemalloc", OPENMP_CODE_SYSTEM},
    {"libtcmalloc", OPENMP_CODE_SYSTEM}, {"libtcmalloc_minimal", OPENMP_CODE_SYSTEM},
    {"libmimalloc", OPENMP_CODE_SYSTEM},
};

/* A wheel's copy of a library has a hash in its name, as in libgomp-a34b3233.so.1. */
static enum openmp_code classify(const struct mapping *mapping)
{
    const char *name = mapping && mapping->file ? text_base_name(mapping->file->path) : "";
    size_t length = strcspn(name, ".-");

    for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
        if (strlen(libraries[i].name) == length && memcmp(libraries[i].name, name, length) == 0)
            return libraries[i].code;
    }
    return OPENMP_CODE_OTHER;
}

bool regions_is_in_runtime(const struct stacks *stacks, uint64_t address)
{
    return openmp_is_runtime(classify(stacks_mapping(stacks, address)));
}

const struct unwind_frame *regions_find_worker_start(const struct stacks *stacks)
{
    const struct task_identity *task = &stacks->record.task;
    size_t count = stacks->user_frames.count;
    if (task->tid == task->pid || count <= THREAD_START_FRAMES || stacks_native_loss(stacks))
        return NULL;

    const struct unwind_frame *start = &stacks->user_frames.items[count - THREAD_START_FRAMES - 1];
    return regions_is_in_runtime(stacks, start->address) ? start : NULL;
}

struct openmp_process regions_describe_process(const struct stacks *stacks)
{
    struct openmp_process process = {stacks->record.task.stamp};

    vector_for_each(&stacks->process->space->current, mapping) {
        enum openmp_code code = classify(mapping);

        if (code && process.range_count < OPENMP_RANGE_LIMIT)
            process.ranges[process.range_count++] =
                (struct openmp_range){mapping->begin, mapping->end, code};
    }
    return process;
}

struct region_frames regions_find(const struct openmp_process *process, const struct stacks *stacks)
{
    const struct unwind_frame *frames = stacks->user_frames.items;
    size_t count = stacks_native_loss(stacks) ? 0 : stacks->user_frames.count;
    struct region_frames found = {0};
    size_t depth = count;

    while (depth > 0 && !openmp_is_runtime(openmp_code_at(process, frames[depth - 1].address)))
        depth--;
    if (depth == 0 || depth == count)
        return found;
    if (depth + THREAD_START_FRAMES < count)
        found.entry = &frames[depth];

    while (depth > 0 && openmp_is_runtime(openmp_code_at(process, frames[depth - 1].address)))
        depth--;
    if (depth > 0 && openmp_code_at(process, frames[depth - 1].address) == OPENMP_CODE_OTHER)
        found.outlined = &frames[depth - 1];
    return found;
}

const struct unwind_frame *regions_find_innermost(const struct openmp_process *process,
                                                  const struct stacks *stacks,
                                                  const struct unwind_frame *entry)
{
    const struct unwind_frame *leaf = stacks->user_frames.items;
    const struct unwind_frame *frame = leaf;

    while (frame + 1 < entry && (!openmp_is_runtime(openmp_code_at(process, frame[0].address)) ||
                                 openmp_is_runtime(openmp_code_at(process, frame[1].address))))
        frame++;
    return MAXIMUM(frame, leaf + 1);
}

uint64_t regions_find_nested(const struct openmp_process *process, const struct stacks *stacks,
                             const struct unwind_frame *entry)
{
    uint64_t innermost = 0;

    for (const struct unwind_frame *frame = stacks->user_frames.items; frame < entry; frame++) {
        if (openmp_code_at(process, frame[0].address) != OPENMP_CODE_OTHER ||
            !openmp_is_runtime(openmp_code_at(process, frame[1].address)))
            continue;
        if (innermost)
            return innermost;
        innermost = frame->address;
    }
    return 0;
}

/* Returns whether it dropped any. */
static bool drop_runs_below(struct chain *chain, uint64_t stack_pointer)
{
    size_t dropped = 0;

    for (size_t i = 0; i < chain->frames.count; i++) {
        const struct runtime_frame *frame = &chain->frames.items[i];

        if (frame->ends_run && (!frame->anchor || frame->anchor >= stack_pointer))
            break;
        dropped = frame->ends_run ? i + 1 : dropped;
    }
    vector_remove(&chain->frames, 0, dropped);
    return dropped > 0;
}

bool regions_drop_inner_frames(struct stacks *stacks, size_t entry)
{
    struct stacks inner = *stacks;
    size_t stepped_count = 0;

    inner.user_frames.count = entry;
    vector_for_each(&stacks->chains, chain) {
        if (!drop_runs_below(chain, stacks->user_frames.items[entry].stack_pointer) && entry > 0 &&
            chains_count_loops(&inner, chain) > 0)
            return false;
    }

    vector_for_each(&inner.user_frames, frame)
        stepped_count += frame->is_stepped;
    vector_remove(&stacks->stepped_frames, 0, MINIMUM(stepped_count, stacks->stepped_frames.count));
    vector_remove(&stacks->user_frames, 0, entry);
    return true;
}
