#include "lib/profile/derived/view.h"

#include "lib/profile/builder.h"
#include "lib/profile/copier.h"
#include "lib/profile/runtimes.h"

#define OR_REASON(name, ...) || reason == LOSS_##name

/* NULL unless the view is of one runtime. */
static const struct runtime_terms *runtime_of(enum frame_view view)
{
    return view > VIEW_MANAGED ? &runtime_terms[view - VIEW_MANAGED - 1] : NULL;
}

const char *profile_view_name(enum frame_view view)
{
    if (runtime_of(view))
        return runtime_of(view)->name;
    return view == VIEW_ALL ? "all" : "managed";
}

const char *profile_set_view_option(void *result, const char *value)
{
    for (enum frame_view view = VIEW_ALL; view < VIEW_COUNT; view++) {
        if (strcmp(value, profile_view_name(view)) == 0) {
            *(enum frame_view *)result = view;
            return NULL;
        }
    }
    return VIEW_NAMES;
}

/* A native walk that failed takes nothing from the managed frames. */
static bool affects_managed_frames(enum loss_reason reason)
{
    return loss_drops_stack(reason) || reason == LOSS_OVER_SHARE RUNTIME_CHAIN_LOSSES(OR_REASON);
}

/* Without its marker, a waker's frames would seem to be called by the waiter's. */
static bool stays(const struct profile *profile, const struct profile_frame *frame,
                  const struct runtime_terms *runtime)
{
    if (frame->kind == FRAME_MANAGED)
        return !runtime || profile_frame_is_of(profile, frame, runtime);
    return frame->kind == FRAME_GPU ||
           (frame->kind == FRAME_MARKER &&
            strcmp(profile_frame_name(profile, frame), PROFILE_WOKEN_BY) == 0);
}

static void add_managed_total(struct profile_copier *copier, struct profile_total total,
                              const struct runtime_terms *runtime)
{
    const struct profile *source = copier->source;
    struct profile *target = copier->target;
    const char *bare = runtime ? runtime->no_frames_marker : "[no managed frames]";
    AUTO_VECTOR VECTOR(uint32_t) frames = {0};

    for (uint32_t link = total.stack; link; link = source->stacks.items[link].parent) {
        uint32_t frame = source->stacks.items[link].frame;

        if (stays(source, &source->frames.items[frame], runtime))
            vector_push(&frames, profile_copy_frame(copier, frame));
    }

    total.loss = affects_managed_frames(total.loss) ? total.loss : LOSS_NONE;
    total.stack = total.loss ? profile_add_loss_root(target, total.loss) : 0;
    if (!total.loss && frames.count == 0)
        vector_push(&frames, profile_add_named_frame(target, FRAME_MARKER, bare));
    while (frames.count > 0)
        total.stack = profile_add_stack(target, total.stack, frames.items[--frames.count]);

    total.labels = profile_copy_labels(copier, total.labels);
    profile_add_total(target, total);
}

struct profile *profile_view(struct profile *profile, enum frame_view view)
{
    if (view == VIEW_ALL)
        return profile_retain(profile);

    struct profile *result = profile_create_like(profile);
    AUTO_COPIER struct profile_copier copier;

    profile_copier_init(&copier, result, profile);
    profile_for_each(&profile->totals, total)
        add_managed_total(&copier, *total, runtime_of(view));
    return profile_seal(result);
}
