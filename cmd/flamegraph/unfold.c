#include "cmd/flamegraph/unfold.h"

#include "lib/format/text/folded_reader.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/runtimes.h"

/* What the pprof sources know about one name. It borrows their strings. */
struct word {
    const char *function;
    enum frame_kind kind;
    /* NULL if several runtimes have a function of this name. */
    const struct runtime_terms *runtime;
    bool begins_a_stack;
    const char *process;
};

struct vocabulary {
    /* Each name as folded text spells it. */
    struct string_table spellings;
    VECTOR(struct word) words;
    struct buffer spelling;
    bool has_processes;
};

static void vocabulary_deinit(struct vocabulary *vocabulary)
{
    string_table_deinit(&vocabulary->spellings);
    vector_deinit(&vocabulary->words);
    vector_deinit(&vocabulary->spelling);
}

/* Valid until the next call. */
static struct word *look_up(struct vocabulary *vocabulary, const char *name)
{
    struct buffer *spelling = &vocabulary->spelling;

    spelling->count = 0;
    folded_append_name(spelling, name + strspn(name, " "));
    while (spelling->count > 0 && spelling->items[spelling->count - 1] == ' ')
        spelling->count--;

    uint32_t index = string_table_intern(&vocabulary->spellings, buffer_text(spelling));
    while (vocabulary->words.count <= index)
        vector_push(&vocabulary->words, (struct word){0});
    return &vocabulary->words.items[index];
}

static const char *outer_name(const struct profile *profile, uint32_t frame)
{
    const struct profile_symbol *symbol =
        &profile->symbols.items[profile->frames.items[frame].symbol];

    while (symbol->caller)
        symbol = &profile->symbols.items[symbol->caller];
    return profile_string(profile, symbol->name);
}

static void learn(struct vocabulary *vocabulary, const struct profile *profile)
{
    const struct profile_symbol *symbols = profile->symbols.items;

    profile_for_each(&profile->frames, frame) {
        const struct runtime_terms *runtime = profile_frame_runtime(profile, frame);

        for (uint32_t link = frame->symbol; link; link = symbols[link].caller) {
            const char *name = profile_string(profile, symbols[link].name);
            struct word *word = look_up(vocabulary, name);
            bool is_shared = word->kind == FRAME_MANAGED && word->runtime != runtime;

            if (frame->kind == FRAME_MANAGED)
                word->runtime = is_shared ? NULL : runtime;

            /* A name that a runtime shares with native code must outlast --frames. */
            if (!word->function || frame->kind == FRAME_MANAGED)
                word->kind = frame->kind;
            word->function = name;
        }
    }

    profile_for_each(&profile->stacks, stack) {
        if (!stack->parent)
            look_up(vocabulary, outer_name(profile, stack->frame))->begins_a_stack = true;
    }

    profile_for_each(&profile->labels, label) {
        const char *text = profile_string(profile, label->text);

        if (*text && strcmp(profile_string(profile, label->key), "comm") == 0) {
            look_up(vocabulary, text)->process = text;
            vocabulary->has_processes = true;
        }
    }
}

/* Some tools begin a line with the process and some do not, so each pair of outer frames votes. */
static bool has_processes_as_roots(struct vocabulary *vocabulary, const struct profile *folded)
{
    const struct profile_stack *stacks = folded->stacks.items;
    int64_t votes = 0;

    profile_for_each(&folded->stacks, stack) {
        if (!stack->parent || stacks[stack->parent].parent)
            continue;

        struct word root = *look_up(vocabulary, outer_name(folded, stacks[stack->parent].frame));
        struct word next = *look_up(vocabulary, outer_name(folded, stack->frame));
        if (next.begins_a_stack && (root.process || !root.function))
            votes++;
        else if (root.begins_a_stack)
            votes--;
        else
            votes += root.process != NULL;
    }
    return vocabulary->has_processes && votes > 0;
}

static uint32_t add_frame(struct vocabulary *vocabulary, struct profile *result,
                          const struct profile *folded, uint32_t frame)
{
    const char *name = outer_name(folded, frame);
    const struct word *word = look_up(vocabulary, name);
    const struct profile_frame *original = &folded->frames.items[frame];
    struct word own = {name, original->kind, profile_frame_runtime(folded, original)};

    if (!word->function)
        word = &own;
    return word->kind == FRAME_MANAGED
               ? profile_add_managed_frame(result, word->runtime, word->function)
               : profile_add_named_frame(result, word->kind, word->function);
}

static struct profile *unfold(struct vocabulary *vocabulary, const struct profile *folded,
                              bool lifts_roots)
{
    struct profile *result = profile_create_like(folded);
    AUTO_FREE uint32_t *frames = NEW_ARRAY(uint32_t, folded->frames.count);
    AUTO_FREE uint32_t *stacks = NEW_ARRAY(uint32_t, folded->stacks.count);
    AUTO_FREE uint32_t *labels = NEW_ARRAY(uint32_t, folded->stacks.count);

    for (uint32_t frame = 1; frame < folded->frames.count; frame++)
        frames[frame] = add_frame(vocabulary, result, folded, frame);

    for (uint32_t i = 1; i < folded->stacks.count; i++) {
        struct profile_stack stack = folded->stacks.items[i];
        const char *name = outer_name(folded, stack.frame);

        if (lifts_roots && !stack.parent && !loss_from_marker(name)) {
            labels[i] =
                profile_add_label(result, 0, "comm", look_up(vocabulary, name)->process ?: name);
        } else {
            stacks[i] = profile_add_stack(result, stacks[stack.parent], frames[stack.frame]);
            labels[i] = labels[stack.parent];
        }
    }

    profile_for_each(&folded->totals, original) {
        struct profile_total total = *original;

        total.labels = labels[original->stack];
        total.stack = stacks[original->stack];

        /* A line with one frame has no process before it. */
        if (!total.stack) {
            total.labels = 0;
            total.stack =
                profile_add_stack(result, 0, frames[folded->stacks.items[original->stack].frame]);
        }
        profile_add_total(result, total);
    }
    return profile_seal(result);
}

void unfold_sources(struct source_list *sources)
{
    CLEANUP(vocabulary_deinit) struct vocabulary vocabulary = {0};
    size_t folded_count = 0;

    string_table_init(&vocabulary.spellings);
    vector_for_each(sources, source)
        folded_count += source->is_folded;
    if (folded_count == 0 || folded_count == sources->count)
        return;

    vector_for_each(sources, source) {
        if (!source->is_folded)
            learn(&vocabulary, source->profile);
    }
    vector_for_each(sources, source) {
        if (source->is_folded)
            source_replace(source, unfold(&vocabulary, source->profile,
                                          has_processes_as_roots(&vocabulary, source->profile)));
    }
}

struct profile *unfold_roots(const struct profile *folded)
{
    CLEANUP(vocabulary_deinit) struct vocabulary vocabulary = {0};

    string_table_init(&vocabulary.spellings);
    return unfold(&vocabulary, folded, true);
}
