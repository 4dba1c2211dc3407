#include "lib/capture/namer.h"

#include <inttypes.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/ipc/inspector_messages.h"
#include "lib/profile/builder.h"
#include "lib/profile/merge.h"

/* About 8 MB. When it is reached, the names are learned afresh. */
#define NAME_ENTRY_LIMIT (1U << 18)
#define HARMFUL_FILE_LIMIT 4096

/* The frames of one module that are not known yet. */
struct batch {
    const struct profile_module *module;
    VECTOR(uint32_t) frames;
    VECTOR(uint64_t) addresses;
};

/* The naming of one profile. */
struct pass {
    struct namer *namer;
    const struct profile *unnamed;
    /* For each of its frames, the one in the namer's `names`. */
    uint32_t *named_frames;
    uint64_t unread_files;
};

static void start_afresh(struct namer *namer)
{
    profile_release(namer->names);
    table_deinit(&namer->known);

    namer->names = profile_create();
    namer->names->entry_limit = NAME_ENTRY_LIMIT;
    table_init_keyed(&namer->known, offsetof(struct known_frame, frame));
}

void namer_init(struct namer *namer, int collector, const struct user_labels *labels)
{
    *namer = (struct namer){.link = {.collector = collector, .inspector = -1}, .labels = labels};
    start_afresh(namer);
}

void namer_deinit(struct namer *namer)
{
    cleanup_descriptor(&namer->link.inspector);
    profile_release(namer->names);
    table_deinit(&namer->known);
    map_deinit(&namer->harmful);
}

static uint32_t add_offset_symbol(struct profile *names, uint32_t path, uint64_t offset)
{
    AUTO_FREE char *name =
        memory_format("%s+0x%" PRIx64, text_base_name(profile_string(names, path)), offset);

    return profile_add_symbol(names,
                              (struct profile_symbol){.name = profile_add_string(names, name)});
}

static uint32_t read_symbols(struct profile *names, struct cursor *answer, uint32_t count)
{
    uint32_t innermost = 0;

    for (uint32_t i = 0; i < count && i < INLINE_DEPTH_LIMIT && !answer->failed; i++) {
        struct named_symbol place = cursor_value(answer, struct named_symbol);
        struct profile_symbol symbol = {innermost, .line = place.line,
                                        .start_line = place.start_line};

        symbol.name = profile_add_string(names, cursor_string(answer));
        symbol.system_name = profile_add_string(names, cursor_string(answer));
        symbol.file = profile_add_string(names, cursor_string(answer));
        if (symbol.name)
            innermost = profile_add_symbol(names, symbol);
    }
    return innermost;
}

static int ask_about(struct namer *namer, const struct batch *batch, const char *path,
                     struct message *answer)
{
    uint32_t handle = batch->module->file;

    if (handle == 0 || map_get(&namer->harmful, handle))
        return -ENOENT;

    int error = naming_link_ask(&namer->link, handle, batch->addresses.items,
                                batch->addresses.count, answer);
    if (error == -ENOEXEC) {
        log_message("reading %s crashed or hung the inspector; its frames keep their offsets",
                    path);
        if (namer->harmful.count == HARMFUL_FILE_LIMIT)
            map_deinit(&namer->harmful);
        map_set(&namer->harmful, handle, namer);
    }
    return error;
}

static void name_batch(struct pass *pass, const struct batch *batch)
{
    struct profile *names = pass->namer->names;
    const char *path = profile_string(pass->unnamed, batch->module->path);
    AUTO_MESSAGE struct message message = {0};
    int error = ask_about(pass->namer, batch, path, &message);

    struct cursor answer = error ? cursor_over(NULL, 0) : message_cursor(&message);
    struct profile_module module = {.path = profile_add_string(names, path)};
    module.build_id = profile_add_string(names, cursor_string(&answer));

    vector_for_each(&batch->frames, index) {
        struct profile_frame frame = pass->unnamed->frames.items[*index];
        struct known_frame known = {frame.address, batch->module->file, .path = module.path};
        struct named_address named = cursor_value(&answer, struct named_address);

        /* A kernel address is absolute, and must not stand in for a name. */
        if (answer.failed && frame.kind != FRAME_KERNEL)
            named.address = named.function_start = frame.address;

        frame.module = profile_add_module(names, module);
        frame.address = named.address;
        frame.symbol = read_symbols(names, &answer, named.symbol_count);
        if (!frame.symbol)
            frame.symbol = add_offset_symbol(names, module.path, named.function_start);

        known.frame = pass->named_frames[*index] = profile_add_frame(names, frame);
        if (!answer.failed && !named.is_provisional)
            table_intern(&pass->namer->known, &known);
    }
    pass->unread_files += answer.failed;
}

static void name_frames(struct pass *pass)
{
    const struct profile *unnamed = pass->unnamed;
    struct namer *namer = pass->namer;
    AUTO_FREE struct batch *batches = NEW_ARRAY(struct batch, unnamed->modules.count);
    AUTO_FREE uint32_t *paths = NEW_ARRAY(uint32_t, unnamed->modules.count);

    for (size_t i = 1; i < unnamed->modules.count; i++) {
        batches[i].module = &unnamed->modules.items[i];
        paths[i] =
            profile_add_string(namer->names, profile_string(unnamed, batches[i].module->path));
    }

    for (uint32_t i = 1; i < unnamed->frames.count; i++) {
        const struct profile_frame *frame = &unnamed->frames.items[i];
        struct batch *batch = &batches[frame->module];
        if (frame->symbol || !frame->module)
            continue;

        struct known_frame key = {frame->address, batch->module->file,
                                  .path = paths[frame->module]};
        pass->named_frames[i] = (uint32_t)namer->known.items[table_find(&namer->known, &key)].frame;
        if (!pass->named_frames[i]) {
            vector_push(&batch->frames, i);
            vector_push(&batch->addresses, frame->address);
        }
    }

    for (size_t i = 1; i < unnamed->modules.count; i++) {
        if (batches[i].frames.count > 0)
            name_batch(pass, &batches[i]);
        vector_deinit(&batches[i].frames);
        vector_deinit(&batches[i].addresses);
    }
}

struct profile *namer_name(struct namer *namer, const struct profile *unnamed)
{
    AUTO_FREE uint32_t *named_frames = NEW_ARRAY(uint32_t, unnamed->frames.count);
    struct pass pass = {.namer = namer, .unnamed = unnamed, .named_frames = named_frames};

    if (profile_is_full(namer->names))
        start_afresh(namer);
    name_frames(&pass);

    struct profile *named = profile_create();
    AUTO_COPIER struct profile_copier from_names;
    AUTO_COPIER struct profile_copier from_unnamed;
    profile_copier_init(&from_names, named, namer->names);
    profile_copier_init(&from_unnamed, named, unnamed);

    for (uint32_t i = 1; i < unnamed->frames.count; i++) {
        if (named_frames[i])
            profile_copier_replace_frame(&from_unnamed, i,
                                         profile_copy_frame(&from_names, named_frames[i]));
    }
    vector_for_each(namer->labels, label)
        profile_copier_add_label(&from_unnamed, label->key, label->value);
    profile_copy_totals(&from_unnamed, NULL);

    named->incidents[LOSS_FILE_UNNAMED] += pass.unread_files;
    named->incidents[LOSS_INSPECTOR_RESTARTED] += namer->link.restarts;
    namer->link.restarts = 0;
    return profile_seal(named);
}
