#include "lib/capture/gpu_names.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/ipc/inspector_messages.h"
#include "lib/profile/builder.h"

/* Past this, the names are learned afresh. */
#define SIZE_LIMIT (16U << 20)
#define NAMES_PER_JOB 256
/* A frame does not say whose it is, so all kernels have one share of the time for naming. */
#define GPU_TENANT UINT64_MAX

void gpu_names_deinit(struct gpu_names *names)
{
    if (names->readable.count > 0)
        string_table_deinit(&names->strings);
    vector_deinit(&names->readable);
    *names = (struct gpu_names){0};
}

/* The frame's name if it is a mangled kernel's, or NULL. */
static const char *mangled_name(const struct profile *profile, const struct profile_frame *frame)
{
    const char *name = profile_frame_name(profile, frame);

    return frame->kind == FRAME_GPU && text_starts_with(name, "_Z") ? name : NULL;
}

static uint32_t intern(struct gpu_names *names, const char *text)
{
    if (names->readable.count == 0)
        string_table_init(&names->strings);

    uint32_t index = string_table_intern(&names->strings, text);
    while (names->readable.count <= index)
        vector_push(&names->readable, 0);
    return index;
}

/* Names that end an inspector are not asked about again. Returns whether it answered. */
static bool learn(struct gpu_names *names, struct file_namer *namer, const uint32_t *indexes,
                  size_t count)
{
    struct inspector_job job = {INSPECTOR_DEMANGLE, .tenant = GPU_TENANT};
    AUTO_MESSAGE struct message message = {0};

    for (size_t i = 0; i < count; i++)
        buffer_append_string(&job.body, string_table_get(&names->strings, indexes[i]));

    uint64_t began = clock_now();
    int error = inspector_client_ask(&namer->symbols.client, &job,
                                     file_namer_deadline(namer, GPU_TENANT), &message);
    file_namer_charge(namer, GPU_TENANT, began);
    vector_deinit(&job.body);
    if (error == -ETIMEDOUT)
        return false;

    struct cursor answer = error ? cursor_over(NULL, 0) : message_cursor(&message);
    for (size_t i = 0; i < count; i++) {
        uint32_t readable = intern(names, cursor_string(&answer));

        names->readable.items[indexes[i]] = readable ? readable : indexes[i];
    }
    return !error;
}

static void learn_all(struct gpu_names *names, struct file_namer *namer,
                      const struct profile *profile)
{
    AUTO_VECTOR VECTOR(uint32_t) unknown = {0};

    profile_for_each(&profile->frames, frame) {
        const char *name = mangled_name(profile, frame);
        uint32_t index = name ? intern(names, name) : 0;

        if (index && !names->readable.items[index])
            vector_push(&unknown, index);
    }

    for (size_t done = 0; done < unknown.count; done += NAMES_PER_JOB) {
        if (!learn(names, namer, &unknown.items[done],
                   MINIMUM(unknown.count - done, (size_t)NAMES_PER_JOB)))
            return;
    }
}

void gpu_names_apply(struct gpu_names *names, struct file_namer *namer,
                     struct profile_copier *copier)
{
    const struct profile *source = copier->source;
    struct profile *target = copier->target;

    if (names->strings.bytes.count > SIZE_LIMIT)
        gpu_names_deinit(names);
    learn_all(names, namer, source);

    for (uint32_t i = 1; i < source->frames.count; i++) {
        const char *name = mangled_name(source, &source->frames.items[i]);
        uint32_t index = name ? intern(names, name) : 0;
        if (!index || !names->readable.items[index] || names->readable.items[index] == index)
            continue;

        const char *readable = string_table_get(&names->strings, names->readable.items[index]);
        struct profile_module module = {.path = profile_add_string(target, PROFILE_GPU_MODULE)};
        struct profile_symbol symbol = {.name = profile_add_string(target, readable),
                                        .system_name = profile_add_string(target, name)};
        struct profile_frame frame = {.kind = FRAME_GPU,
                                      .module = profile_add_module(target, module),
                                      .symbol = profile_add_symbol(target, symbol)};
        profile_copier_replace_frame(copier, i, profile_add_frame(target, frame));
    }
}
