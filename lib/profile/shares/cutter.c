#include "lib/profile/shares/cutter.h"

#include "lib/profile/builder.h"
#include "lib/profile/causes.h"
#include "lib/profile/shares/costs.h"

#define ALL UINT32_MAX

/* A trial copies no whole stack, and uses the source's index with this bit in its place. */
#define WHOLE_STACK (1U << 31)

/* A user sees only time that bears its id, so ids stay until the last step, which keeps this many.
 */
#define LEAST_USERS 4096

/* The first step that fits is taken. Each drops thread labels. */
static const struct step {
    /* How many of each label's values stay. The others become TENANT_OTHER_VALUE. */
    uint32_t values;
    /* How many inner frames stay. */
    uint32_t depth;
} steps[] = {
    {ALL, ALL}, {256, ALL}, {16, ALL}, {16, 64}, {16, 32}, {16, 16},
    {16, 8},    {16, 4},    {16, 1},   {16, 0},  {1, 0},
};

/* A trial only measures. It fills a scratch profile, in which frames keep the source's indices. */
struct pass {
    struct cutter *cutter;
    const struct profile *source;
    struct profile *target;
    struct step step;
    bool is_trial;
    /* What a trial would have added, beyond the scratch profile's entries. */
    double extra_cost;
    enum overrun_cut cut;
};

void cutter_init(struct cutter *cutter, struct profile_copier *copier)
{
    const struct profile *source = copier->source;

    *cutter = (struct cutter){
        .copier = copier,
        .depths = profile_stack_depths(source),
        .stack_passes = NEW_ARRAY(uint32_t, source->stacks.count),
        .frame_passes = NEW_ARRAY(uint32_t, source->frames.count),
        .symbol_passes = NEW_ARRAY(uint32_t, source->symbols.count),
        .label_passes = NEW_ARRAY(uint32_t, source->labels.count),
        .cut_labels = NEW_ARRAY(uint32_t, source->labels.count),
    };

    profile_copier_init(&cutter->trial, NULL, source);
    for (uint32_t frame = 1; frame < source->frames.count; frame++)
        profile_copier_replace_frame(&cutter->trial, frame, frame);
}

void cutter_deinit(struct cutter *cutter)
{
    free(cutter->depths);
    profile_copier_deinit(&cutter->trial);
    free(cutter->stack_passes);
    free(cutter->frame_passes);
    free(cutter->symbol_passes);
    free(cutter->label_passes);
    free(cutter->cut_labels);
    table_deinit(&cutter->values);
    vector_deinit(&cutter->path);
}

/* Marks the item, and returns whether this pass had not yet seen it. */
static bool is_new(const struct cutter *cutter, uint32_t *passes, uint32_t index)
{
    bool was_new = index && passes[index] != cutter->pass;

    passes[index] = cutter->pass;
    return was_new;
}

static int compare_values(const void *left, const void *right)
{
    const struct label_value *first = *(struct label_value *const *)left;
    const struct label_value *second = *(struct label_value *const *)right;

    if (first->key != second->key)
        return first->key < second->key ? -1 : 1;
    return (first->samples < second->samples) - (first->samples > second->samples);
}

static void count_values(struct cutter *cutter, const struct account *account)
{
    const struct profile *source = cutter->copier->source;

    table_deinit(&cutter->values);
    table_init_keyed(&cutter->values, offsetof(struct label_value, samples));
    vector_for_each(&account->totals, index) {
        const struct profile_total *total = &source->totals.items[*index];

        for (uint32_t link = total->labels; link; link = source->labels.items[link].parent) {
            const struct profile_label *label = &source->labels.items[link];
            struct label_value value = {label->key, label->text, label->number};
            if (tenant_is_thread_key(profile_string(source, label->key)))
                continue;

            uint32_t place = table_intern(&cutter->values, &value);
            cutter->values.items[place].samples += total->count;
        }
    }
}

/* These have few values, or say what to hide from other users. */
static bool is_always_kept(const char *key)
{
    return strcmp(key, "state") == 0 || strcmp(key, PROFILE_CAUSE_KEY) == 0 ||
           strcmp(key, PROFILE_WAKER_KEY) == 0 || strcmp(key, PROFILE_RIVAL_KEY) == 0;
}

static void rank_values(struct cutter *cutter)
{
    const struct profile *source = cutter->copier->source;
    AUTO_VECTOR VECTOR(struct label_value *) ranked = {0};

    /* The rest keep rank 0, so what an earlier cut folded stays folded. */
    for (size_t i = 1; i < cutter->values.count; i++) {
        struct label_value *value = &cutter->values.items[i];

        if (!is_always_kept(profile_string(source, value->key)) &&
            strcmp(profile_string(source, value->text), TENANT_OTHER_VALUE) != 0)
            vector_push(&ranked, value);
    }
    vector_sort(&ranked, compare_values);
    for (size_t i = 1; i < ranked.count; i++) {
        if (ranked.items[i]->key == ranked.items[i - 1]->key)
            ranked.items[i]->rank = ranked.items[i - 1]->rank + 1;
    }
}

static uint32_t values_kept(struct step step, const char *key)
{
    if (strcmp(key, PROFILE_OWNER_KEY) != 0)
        return step.values;
    return step.values == 1 ? LEAST_USERS : ALL;
}

static uint32_t cut_label(struct pass *pass, uint32_t parent, const struct profile_label *label)
{
    struct cutter *cutter = pass->cutter;
    struct label_value value = {label->key, label->text, label->number};
    const char *key = profile_string(pass->source, label->key);

    if (tenant_is_thread_key(key)) {
        pass->cut = MAXIMUM(pass->cut, (enum overrun_cut)CUT_THREAD_LABELS);
        return parent;
    }
    if (cutter->values.items[table_find(&cutter->values, &value)].rank >=
        values_kept(pass->step, key)) {
        pass->cut = MAXIMUM(pass->cut, (enum overrun_cut)CUT_PROCESS_LABELS);
        return profile_add_label(pass->target, parent, key, TENANT_OTHER_VALUE);
    }
    if (label->text)
        return profile_add_label(pass->target, parent, key,
                                 profile_string(pass->source, label->text));
    return profile_add_number_label(pass->target, parent, key, label->number);
}

static uint32_t cut_labels(struct pass *pass, uint32_t labels)
{
    const struct profile_label *links = pass->source->labels.items;
    struct cutter *cutter = pass->cutter;

    for (uint32_t link = labels; is_new(cutter, cutter->label_passes, link);
         link = links[link].parent)
        vector_push(&cutter->path, link);

    while (cutter->path.count > 0) {
        uint32_t link = cutter->path.items[--cutter->path.count];

        cutter->cut_labels[link] =
            cut_label(pass, cutter->cut_labels[links[link].parent], &links[link]);
    }
    return cutter->cut_labels[labels];
}

static void charge_frame(struct pass *pass, uint32_t frame)
{
    const struct profile *source = pass->source;
    struct cutter *cutter = pass->cutter;

    if (!is_new(cutter, cutter->frame_passes, frame))
        return;

    pass->extra_cost++;
    for (uint32_t link = source->frames.items[frame].symbol;
         is_new(cutter, cutter->symbol_passes, link); link = source->symbols.items[link].caller) {
        const struct profile_symbol *symbol = &source->symbols.items[link];
        size_t length = strlen(profile_string(source, symbol->name)) +
                        strlen(profile_string(source, symbol->system_name));

        pass->extra_cost += 1 + (double)length / PROFILE_BYTES_PER_ENTRY;
    }
}

static uint32_t copy_whole_stack(struct pass *pass, uint32_t stack)
{
    const struct profile_stack *links = pass->source->stacks.items;
    struct cutter *cutter = pass->cutter;

    if (!pass->is_trial)
        return profile_copy_stack(cutter->copier, stack);

    for (uint32_t link = stack; is_new(cutter, cutter->stack_passes, link);
         link = links[link].parent) {
        pass->extra_cost++;
        charge_frame(pass, links[link].frame);
    }
    return stack | WHOLE_STACK;
}

static uint32_t cut_stack(struct pass *pass, uint32_t stack, enum loss_reason loss)
{
    const struct profile_stack *links = pass->source->stacks.items;
    struct cutter *cutter = pass->cutter;

    if (!pass->is_trial)
        return profile_copy_inner_frames(cutter->copier, stack, pass->step.depth, loss);

    for (uint32_t link = stack, left = pass->step.depth; left > 0;
         link = links[link].parent, left--)
        charge_frame(pass, links[link].frame);
    return profile_copy_inner_frames(&cutter->trial, stack, pass->step.depth, loss);
}

static void cut_total(struct pass *pass, struct profile_total total)
{
    uint32_t depth = pass->cutter->depths[total.stack];
    bool is_lost = loss_drops_stack(total.loss);
    bool has_marker = is_lost || total.loss == LOSS_OVER_SHARE;
    size_t known = pass->target->totals.count;

    total.labels = cut_labels(pass, total.labels);
    if (depth <= (uint64_t)pass->step.depth + (pass->step.depth ? has_marker : is_lost)) {
        total.stack = copy_whole_stack(pass, total.stack);
    } else {
        enum overrun_cut cut = pass->step.depth ? CUT_OUTER_FRAMES : CUT_STACKS;

        if (!is_lost)
            total.loss = cut == CUT_STACKS ? LOSS_PROFILE_FULL : LOSS_OVER_SHARE;
        total.stack = cut_stack(pass, total.stack, total.loss);
        pass->cut = MAXIMUM(pass->cut, cut);
        depth = pass->step.depth + 1;
    }

    if (profile_add_total(pass->target, total) >= known)
        pass->extra_cost += (double)depth / COSTS_FRAMES_PER_ENTRY;
}

static bool fits(struct cutter *cutter, const struct account *account, struct step step)
{
    AUTO_PROFILE struct profile *scratch = profile_create();
    struct pass pass = {cutter, cutter->copier->source, scratch, step, .is_trial = true};

    cutter->trial.target = scratch;
    cutter->pass++;
    vector_for_each(&account->totals, index) {
        cut_total(&pass, pass.source->totals.items[*index]);
        if ((double)profile_entries(scratch) + pass.extra_cost > account->allowance)
            return false;
    }
    return true;
}

enum overrun_cut cutter_copy(struct cutter *cutter, const struct account *account)
{
    const struct step *step = steps;

    count_values(cutter, account);
    rank_values(cutter);
    while (step < steps + ARRAY_SIZE(steps) - 1 && !fits(cutter, account, *step))
        step++;

    struct pass pass = {cutter, cutter->copier->source, cutter->copier->target, *step};
    cutter->pass++;
    vector_for_each(&account->totals, index)
        cut_total(&pass, pass.source->totals.items[*index]);

    pass.target->incidents[LOSS_LABELS_CUT] += pass.cut && pass.cut <= CUT_PROCESS_LABELS;
    return pass.cut;
}
