#include "lib/profile/view.h"

#include "lib/profile/builder.h"
#include "lib/profile/merge.h"

#define NO_PYTHON_FRAMES "[no Python frames]"

const char *profile_set_view_option(void *view, const char *value)
{
    bool is_python = strcmp(value, "python") == 0;

    *(enum frame_view *)view = is_python ? VIEW_PYTHON : VIEW_ALL;
    return is_python || strcmp(value, "all") == 0 ? NULL : "all or python";
}

/* A native walk that failed takes nothing from the Python frames. */
static bool affects_python(enum loss_reason reason)
{
    return reason == LOSS_PYTHON_TOO_DEEP || reason == LOSS_PYTHON_CUT_SHORT ||
           (reason && loss_class(reason) == LOSS_CLASS_LOST);
}

/* Without its marker, a waker's frames would seem to be called by the waiter's. */
static bool stays(const struct profile *profile, const struct profile_frame *frame)
{
    const char *name = profile_string(profile, profile->symbols.items[frame->symbol].name);

    return frame->kind == FRAME_PYTHON || frame->kind == FRAME_GPU ||
           (frame->kind == FRAME_MARKER && strcmp(name, PROFILE_WOKEN_BY) == 0);
}

static void add_python_total(struct profile_copier *copier, struct profile_total total)
{
    const struct profile *source = copier->source;
    struct profile *target = copier->target;
    AUTO_VECTOR VECTOR(uint32_t) frames = {0};

    for (uint32_t link = total.stack; link; link = source->stacks.items[link].parent) {
        uint32_t frame = source->stacks.items[link].frame;

        if (stays(source, &source->frames.items[frame]))
            vector_push(&frames, profile_copy_frame(copier, frame));
    }

    total.loss = affects_python(total.loss) ? total.loss : LOSS_NONE;
    total.stack = total.loss ? profile_add_loss_root(target, total.loss) : 0;
    if (!total.loss && frames.count == 0)
        vector_push(&frames, profile_add_named_frame(target, FRAME_MARKER, NO_PYTHON_FRAMES));
    while (frames.count > 0)
        total.stack = profile_add_stack(target, total.stack, frames.items[--frames.count]);

    total.labels = profile_copy_labels(copier, total.labels);
    profile_add_total(target, total);
}

struct profile *profile_view(struct profile *profile, enum frame_view view)
{
    if (view == VIEW_ALL)
        return profile_retain(profile);

    struct profile *result = profile_create();
    AUTO_FREE uint32_t *streams = profile_copy_outline(result, profile);
    AUTO_COPIER struct profile_copier copier;

    profile_copier_init(&copier, result, profile);
    profile_for_each(&profile->totals, original) {
        struct profile_total total = *original;

        total.stream = streams[total.stream];
        add_python_total(&copier, total);
    }
    return profile_seal(result);
}
