#include "lib/capture/namer.h"

#include "lib/base/clock.h"
#include "lib/ipc/inspector_messages.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"

/* At either of these the names are learned afresh. That many ordinary entries take about 8 MB. */
#define NAME_ENTRY_LIMIT (1U << 18)
#define KEPT_SIZE_LIMIT (16U << 20)

/* What one profile may add for a tenant, and bring the whole to. Past that, names are cut short. */
#define TENANT_SIZE_LIMIT (6U << 20)
#define SIZE_LIMIT (32U << 20)
#define SHORT_NAME_LENGTH 100

/* Symbols matter more than DWARF, and are waited for this many times as long. */
#define ALLOWANCE_RATIO 5
#define STALE_REVISION_MINIMUM 64

/* The frames of one module that are not known yet. */
struct batch {
    struct file_record *record;
    enum naming_kind kind;
    /* A string in the namer's `names`. */
    uint32_t path;
    VECTOR(uint32_t) frames;
    VECTOR(uint64_t) addresses;
    bool is_unread;
    bool is_cut;
};

/* The naming of one profile. */
struct pass {
    struct namer *namer;
    const struct profile *unnamed;
    /* For each of its frames, the one in the namer's `names`. */
    uint32_t *named_frames;
    /* By tenant, the bytes that it has added to those. */
    struct map added_sizes;
    /* Files that got no names, and files that got no lines. */
    uint64_t unread_count;
    uint64_t hurried_count;
};

static size_t size_of(const struct profile *names)
{
    return names->strings.bytes.count + names->symbols.count * sizeof(struct profile_symbol);
}

static void start_afresh(struct namer *namer)
{
    profile_release(namer->names);
    table_deinit(&namer->known);

    namer->names = profile_create();
    namer->names->entry_limit = NAME_ENTRY_LIMIT;
    table_init_keyed(&namer->known, offsetof(struct known_frame, frame));
}

/* Keeps only the names of files that are still known, once the rest are a fair part. */
static void drop_stale_names(struct namer *namer)
{
    const struct map *records = &namer->files.records;
    size_t stale = namer->files.last_revision - records->count - namer->dropped_revisions;
    if (stale < STALE_REVISION_MINIMUM + records->count / 8)
        return;

    AUTO_PROFILE struct profile *old = profile_retain(namer->names);
    AUTO_TABLE TABLE(struct known_frame) known = {namer->known.untyped};
    AUTO_COPIER struct profile_copier copier;
    struct map current = {0};
    struct file_record *record;

    map_for_each(records, record)
        map_set(&current, record->revision, record);
    namer->known.untyped = (struct table){0};
    namer->dropped_revisions += stale;
    start_afresh(namer);

    profile_copier_init(&copier, namer->names, old);
    for (struct known_frame *kept = known.items + 1; kept < known.items + known.count; kept++) {
        if (!map_get(&current, kept->revision))
            continue;

        kept->frame = profile_copy_frame(&copier, (uint32_t)kept->frame);
        kept->path = profile_add_string(namer->names, profile_string(old, kept->path));
        table_intern(&namer->known, kept);
    }
    map_deinit(&current);
}

void namer_init(struct namer *namer, int collector, const struct capture_settings *settings)
{
    *namer = (struct namer){.settings = settings};
    file_namer_init(&namer->files, collector, ALLOWANCE_RATIO * settings->debug_patience);
    start_afresh(namer);
}

void namer_deinit(struct namer *namer)
{
    file_namer_deinit(&namer->files);
    gpu_names_deinit(&namer->kernels);
    profile_release(namer->names);
    table_deinit(&namer->known);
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

/* Only the start of the outermost one's name. */
static uint32_t read_short_symbol(struct profile *names, struct cursor *answer, uint32_t count)
{
    const char *outermost = "";

    for (uint32_t i = 0; i < count && i < INLINE_DEPTH_LIMIT && !answer->failed; i++) {
        cursor_take(answer, sizeof(struct named_symbol));
        const char *name = cursor_string(answer);

        outermost = i == 0 ? name : outermost;
        cursor_string(answer);
        cursor_string(answer);
    }

    AUTO_FREE char *text = memory_format("%.*s%s", SHORT_NAME_LENGTH, outermost,
                                         strlen(outermost) > SHORT_NAME_LENGTH ? "..." : "");
    return *text ? profile_add_symbol(
                       names, (struct profile_symbol){.name = profile_add_string(names, text)})
                 : 0;
}

static struct known_frame key_of(const struct batch *batch, const struct profile_frame *frame)
{
    return (struct known_frame){frame->address, batch->record->revision, batch->path};
}

/* Gives the frame its symbol and the address to export. Returns whether those are final. */
static bool read_frame(struct profile *names, struct batch *batch, struct cursor *answer,
                       struct profile_frame *frame)
{
    struct named_address named = cursor_value(answer, struct named_address);

    batch->is_unread |= named.is_unread;

    /* A JIT's addresses are absolute, and must never be exported. */
    if (batch->kind != NAMING_ELF)
        frame->address = 0;
    if (answer->failed)
        named.function_start = frame->address;

    frame->symbol =
        (batch->is_cut ? read_short_symbol : read_symbols)(names, answer, named.symbol_count);
    if (!frame->symbol && batch->kind == NAMING_ELF) {
        frame->symbol = profile_add_offset_symbol(names, profile_string(names, batch->path),
                                                  named.function_start);
    } else if (!frame->symbol) {
        frame->symbol = profile_add_symbol(
            names, (struct profile_symbol){.name = profile_add_string(names, NAME_ANONYMOUS_CODE)});
    }
    return !answer->failed && !named.is_provisional;
}

/* Charges the batch's tenant with what the names have grown by, and cuts the rest if that is too
 * much. */
static void charge_names(struct pass *pass, struct batch *batch, size_t size_before)
{
    const struct namer *namer = pass->namer;
    uint64_t tenant = batch->record->about.tenant;
    size_t size = size_of(namer->names);
    size_t added = (uintptr_t)map_get(&pass->added_sizes, tenant) + size - size_before;

    if (added > 0)
        map_set(&pass->added_sizes, tenant, (void *)added);
    batch->is_cut = namer->settings->bounds_inspectors &&
                    (size > SIZE_LIMIT || (added > TENANT_SIZE_LIMIT && tenant != HOST_TENANT));
}

/* Names frames from `first` on, as far as one answer goes, and returns where it ended. */
static size_t name_some(struct pass *pass, struct batch *batch, size_t first, bool *are_all_final)
{
    struct profile *names = pass->namer->names;
    struct file_question question = {batch->kind, batch->addresses.items + first,
                                     batch->addresses.count - first};
    AUTO_MESSAGE struct message message = {0};
    int result = file_namer_ask(&pass->namer->files, batch->record, &question, &message);

    struct cursor answer = result < 0 ? cursor_over(NULL, 0) : message_cursor(&message);
    struct profile_module module = {batch->path,
                                    profile_add_string(names, batch->record->facts.build_id)};
    size_t next = first;

    charge_names(pass, batch, size_of(names));
    do {
        uint32_t index = batch->frames.items[next++];
        struct profile_frame frame = pass->unnamed->frames.items[index];
        struct known_frame known = key_of(batch, &frame);
        size_t size_before = size_of(names);
        bool is_final = read_frame(names, batch, &answer, &frame) && result == 0;

        frame.module = profile_add_module(names, module);
        known.frame = pass->named_frames[index] = profile_add_frame(names, frame);
        if (batch->is_cut)
            file_namer_report_overrun(&pass->namer->files, batch->record, "the memory for names");
        else if (is_final)
            table_intern(&pass->namer->known, &known);
        *are_all_final &= is_final || answer.failed;
        charge_names(pass, batch, size_before);
    } while (next < batch->frames.count && (answer.left > 0 || answer.failed));

    batch->is_unread |= answer.failed;
    return next;
}

static void name_batch(struct pass *pass, struct batch *batch)
{
    bool are_all_final = true;

    for (size_t next = 0; next < batch->frames.count;)
        next = name_some(pass, batch, next, &are_all_final);

    pass->unread_count += batch->is_unread;
    pass->hurried_count += !are_all_final && batch->kind == NAMING_ELF;
}

static void start_batch(struct pass *pass, struct batch *batch, const struct profile_frame *frame)
{
    const struct profile_module *module = &pass->unnamed->modules.items[frame->module];
    const char *path = profile_string(pass->unnamed, module->path);

    if (frame->kind != FRAME_NATIVE)
        batch->kind = NAMING_PERF_MAP;
    batch->record = file_namer_record(&pass->namer->files, module->file, path, batch->kind);
    batch->path = profile_add_string(pass->namer->names, path);
}

static void name_frames(struct pass *pass)
{
    const struct profile *unnamed = pass->unnamed;
    struct namer *namer = pass->namer;
    AUTO_FREE struct batch *batches = NEW_ARRAY(struct batch, unnamed->modules.count);

    for (uint32_t i = 1; i < unnamed->frames.count; i++) {
        const struct profile_frame *frame = &unnamed->frames.items[i];
        struct batch *batch = &batches[frame->module];
        if (frame->symbol || !frame->module)
            continue;
        if (!batch->record)
            start_batch(pass, batch, frame);

        struct known_frame key = key_of(batch, frame);
        pass->named_frames[i] = (uint32_t)namer->known.items[table_find(&namer->known, &key)].frame;
        if (!pass->named_frames[i]) {
            vector_push(&batch->frames, i);
            vector_push(&batch->addresses, frame->address);
        }
    }

    /* Those that cannot be slow go last, so that they take none of the time allowed for DWARF. */
    for (int reads_dwarf = 1; reads_dwarf >= 0; reads_dwarf--) {
        for (size_t i = 1; i < unnamed->modules.count; i++) {
            if (batches[i].frames.count > 0 && batches[i].record->debug.has_dwarf == reads_dwarf)
                name_batch(pass, &batches[i]);
        }
    }

    for (size_t i = 1; i < unnamed->modules.count; i++) {
        vector_deinit(&batches[i].frames);
        vector_deinit(&batches[i].addresses);
    }
}

/* However many profiles are slow, the front end falls behind by little more than its patience. */
static void prepare(struct namer *namer, uint64_t end)
{
    uint64_t deadline = MINIMUM(clock_now(), end + SECOND) + namer->settings->debug_patience;

    namer->files.dwarf_deadline = deadline;
    namer->files.download_deadline =
        namer->settings->waits_for_downloads ? deadline - namer->settings->debug_patience / 2 : 0;
    file_namer_sweep(&namer->files);
    drop_stale_names(namer);
    if (profile_is_full(namer->names) || size_of(namer->names) > KEPT_SIZE_LIMIT)
        start_afresh(namer);
}

static void report_incidents(struct namer *namer, const struct pass *pass, struct profile *named)
{
    struct file_namer *files = &namer->files;

    named->incidents[LOSS_FILE_UNNAMED] += pass->unread_count;
    named->incidents[LOSS_DWARF_SKIPPED] += pass->hurried_count;
    named->incidents[LOSS_INSPECTOR_RESTARTED] +=
        files->symbols.client.restarts + files->dwarf.client.restarts;
    files->symbols.client.restarts = 0;
    files->dwarf.client.restarts = 0;
}

struct profile *namer_name(struct namer *namer, const struct profile *unnamed, uint64_t end,
                           struct trace_chunk *timeline)
{
    AUTO_FREE uint32_t *named_frames = NEW_ARRAY(uint32_t, unnamed->frames.count);
    struct pass pass = {.namer = namer, .unnamed = unnamed, .named_frames = named_frames};

    struct profile *named = profile_create();

    namer->files.profile = named;
    prepare(namer, end);
    name_frames(&pass);
    namer->files.profile = NULL;
    map_deinit(&pass.added_sizes);

    AUTO_COPIER struct profile_copier from_names;
    AUTO_COPIER struct profile_copier from_unnamed;
    profile_copier_init(&from_names, named, namer->names);
    profile_copier_init(&from_unnamed, named, unnamed);

    for (uint32_t i = 1; i < unnamed->frames.count; i++) {
        if (named_frames[i])
            profile_copier_replace_frame(&from_unnamed, i,
                                         profile_copy_frame(&from_names, named_frames[i]));
    }
    gpu_names_apply(&namer->kernels, &namer->files, &from_unnamed);
    vector_for_each(&namer->settings->labels, label)
        profile_copier_add_label(&from_unnamed, label->key, label->value);
    profile_copy_totals(&from_unnamed, NULL);
    vector_for_each(&timeline->events, event)
        event->total = event->total < unnamed->totals.count ? from_unnamed.totals[event->total] : 0;

    report_incidents(namer, &pass, named);
    return profile_seal(named);
}
