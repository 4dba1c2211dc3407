#include "lib/profile/derived/view.h"

#include "lib/base/hash/map.h"
#include "lib/profile/builder.h"
#include "lib/profile/causes.h"
#include "lib/profile/copier.h"

#define EVERY_VIEW (VIEW_BIT(VIEW_COUNT) - 1)

const struct runtime_terms *profile_view_runtime(enum frame_view view)
{
    return view > VIEW_MANAGED ? &runtime_terms[view - VIEW_MANAGED - 1] : NULL;
}

const char *profile_view_name(enum frame_view view)
{
    if (profile_view_runtime(view))
        return profile_view_runtime(view)->name;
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

const char *profile_view_bare_marker(enum frame_view view)
{
    return profile_view_runtime(view) ? profile_view_runtime(view)->no_frames_marker
                                      : "[no managed frames]";
}

/* The views that show this runtime's frames. */
static uint32_t views_of(const struct runtime_terms *runtime)
{
    return VIEW_BIT(VIEW_ALL) | VIEW_BIT(VIEW_MANAGED) |
           VIEW_BIT(VIEW_MANAGED + 1 + (runtime - runtime_terms));
}

uint32_t profile_views_with_frame(const struct profile *profile, const struct profile_frame *frame)
{
    const struct runtime_terms *runtime = profile_frame_runtime(profile, frame);

    if (runtime)
        return views_of(runtime);

    /* Without its marker, a waker's frames would seem to be called by the waiter's. */
    const char *marker = frame->kind == FRAME_MARKER ? profile_frame_name(profile, frame) : "";
    bool stays = frame->kind == FRAME_MANAGED || frame->kind == FRAME_GPU ||
                 strcmp(marker, PROFILE_WOKEN_BY) == 0 || strcmp(marker, PROFILE_HELD_BY) == 0;
    return stays ? EVERY_VIEW : VIEW_BIT(VIEW_ALL);
}

/* By stack, the views of the stepped runtimes that it has frames of. */
static uint32_t *find_stepped_views(const struct profile *profile)
{
    AUTO_FREE uint32_t *by_frame = NEW_ARRAY(uint32_t, profile->frames.count);
    uint32_t *by_stack = NEW_ARRAY(uint32_t, profile->stacks.count);

    profile_for_each(&profile->frames, frame) {
        const struct runtime_terms *runtime = profile_frame_runtime(profile, frame);

        if (runtime && runtime->is_stepped)
            by_frame[frame - profile->frames.items] = views_of(runtime);
    }
    profile_for_each(&profile->stacks, stack)
        by_stack[stack - profile->stacks.items] = by_stack[stack->parent] | by_frame[stack->frame];
    return by_stack;
}

static uint32_t pid_of(const struct profile *profile, const struct profile_total *total)
{
    const struct profile_label *pid = profile_find_label(profile, total->labels, "pid");

    return pid ? pid->number : 0;
}

static uint32_t views_with_loss(enum loss_reason reason, uint32_t stepped_views)
{
    const struct runtime_terms *runtime = runtime_terms_by_loss(reason);

    if (loss_drops_stack(reason) || reason == LOSS_OVER_SHARE)
        return EVERY_VIEW;
    if (reason == LOSS_KERNEL_TOO_DEEP || reason == LOSS_WAKER_UNKNOWN)
        return VIEW_BIT(VIEW_ALL);
    if (runtime && !runtime->is_stepped)
        return views_of(runtime);

    /* The native walk ended early, which takes frames only from runtimes on the native stack. */
    return VIEW_BIT(VIEW_ALL) | stepped_views | (runtime ? views_of(runtime) : 0);
}

uint32_t *profile_views_with_losses(const struct profile *profile)
{
    AUTO_FREE uint32_t *by_stack = find_stepped_views(profile);
    uint32_t *views = NEW_ARRAY(uint32_t, profile->totals.count);
    struct map by_pid = {0};

    /* A walk may end before the runtime's first frame, so the process's other stacks count too. */
    profile_for_each(&profile->totals, total) {
        uint32_t pid = by_stack[total->stack] ? pid_of(profile, total) : 0;

        if (pid)
            map_set(&by_pid, pid,
                    (void *)((uintptr_t)map_get(&by_pid, pid) | by_stack[total->stack]));
    }

    profile_for_each(&profile->totals, total) {
        if (!total->loss)
            continue;

        uint32_t of_process = (uint32_t)(uintptr_t)map_get(&by_pid, pid_of(profile, total));
        views[total - profile->totals.items] =
            views_with_loss(total->loss, by_stack[total->stack] | of_process);
    }
    map_deinit(&by_pid);
    return views;
}

static void add_managed_total(struct profile_copier *copier, struct profile_total total,
                              enum frame_view view, const bool *keeps_frame)
{
    const struct profile *source = copier->source;
    struct profile *target = copier->target;
    AUTO_VECTOR VECTOR(uint32_t) frames = {0};

    for (uint32_t link = total.stack; link; link = source->stacks.items[link].parent) {
        uint32_t frame = source->stacks.items[link].frame;

        if (keeps_frame[frame])
            vector_push(&frames, profile_copy_frame(copier, frame));
    }

    total.stack = total.loss ? profile_add_loss_root(target, total.loss) : 0;
    if (!total.loss && frames.count == 0)
        total.stack = profile_add_marker(target, 0, profile_view_bare_marker(view));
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
    AUTO_FREE uint32_t *loss_views = profile_views_with_losses(profile);
    AUTO_FREE bool *keeps_frame = NEW_ARRAY(bool, profile->frames.count);
    AUTO_COPIER struct profile_copier copier;

    profile_for_each(&profile->frames, frame)
        keeps_frame[frame - profile->frames.items] =
            profile_views_with_frame(profile, frame) & VIEW_BIT(view);

    profile_copier_init(&copier, result, profile);
    profile_for_each(&profile->totals, original) {
        struct profile_total total = *original;

        if (!(loss_views[original - profile->totals.items] & VIEW_BIT(view)))
            total.loss = LOSS_NONE;
        add_managed_total(&copier, total, view, keeps_frame);
    }
    return profile_seal(result);
}
