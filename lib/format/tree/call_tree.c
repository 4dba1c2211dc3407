#include "lib/format/tree/call_tree.h"

#include "lib/profile/runtimes.h"

/* A node before the tree is put in order. */
struct branch {
    uint32_t parent;
    uint32_t function;
    uint32_t first_child;
    uint32_t next_sibling;
    uint64_t self_value;
    uint64_t self_count;
    uint64_t base_value;
};

/* The branch that a stack leads to from a root. */
struct visit {
    uint32_t root;
    uint32_t stack;
    uint32_t branch;
};

struct first_visit {
    uint32_t root;
    uint32_t branch;
};

struct growth {
    struct call_tree *tree;
    const struct profile *profile;
    uint32_t base_stream;
    /* By name, the first function that had it. NULL unless only names are matched. */
    uint32_t *function_by_name;
    TABLE(struct branch) branches;
    /* By stack, its first visit. Few stacks are under more than one root. */
    struct first_visit *first_visits;
    TABLE(struct visit) other_visits;
    VECTOR(uint32_t) stack_path;
    VECTOR(uint32_t) symbol_path;
};

static uint32_t match_function(struct growth *growth, const struct call_function *function)
{
    if (!growth->function_by_name || function->kind == CALL_TREE_PROCESS)
        return table_intern(&growth->tree->functions, function);

    uint32_t *known = &growth->function_by_name[function->name];
    if (!*known)
        *known = table_intern(&growth->tree->functions, function);
    return *known;
}

static uint32_t add_branch(struct growth *growth, uint32_t parent, struct call_function function)
{
    struct branch branch = {.parent = parent, .function = match_function(growth, &function)};
    uint32_t next = parent + 1;

    /* Most branches are added right after their parent. They are found there, without the index. */
    if (next == growth->branches.count)
        return table_append(&growth->branches, &branch);
    if (growth->branches.items[next].parent == parent &&
        growth->branches.items[next].function == branch.function)
        return next;
    return table_intern(&growth->branches, &branch);
}

static uint32_t add_frame(struct growth *growth, uint32_t branch, uint32_t index)
{
    const struct profile *profile = growth->profile;
    const struct profile_frame *frame = &profile->frames.items[index];
    const struct runtime_terms *runtime = profile_frame_runtime(profile, frame);

    for (uint32_t symbol = frame->symbol; symbol; symbol = profile->symbols.items[symbol].caller)
        vector_push(&growth->symbol_path, symbol);

    while (growth->symbol_path.count > 0) {
        uint32_t symbol = growth->symbol_path.items[--growth->symbol_path.count];
        struct call_function function = {
            .name = profile->symbols.items[symbol].name,
            .module = profile->modules.items[frame->module].path,
            .kind = (uint16_t)frame->kind,
            .runtime = runtime ? (uint16_t)(runtime - runtime_terms + 1) : 0,
        };

        if (frame->kind == FRAME_MANAGED)
            function.module = profile->symbols.items[symbol].file;
        branch = add_branch(growth, branch, function);
    }
    return branch;
}

/* Returns the branch, or 0. */
static uint32_t recall_visit(const struct growth *growth, const struct visit *visit)
{
    struct first_visit first = growth->first_visits[visit->stack];

    if (!first.branch || first.root == visit->root)
        return first.branch;
    return growth->other_visits.items[table_find(&growth->other_visits, visit)].branch;
}

static void remember_visit(struct growth *growth, const struct visit *visit)
{
    struct first_visit *first = &growth->first_visits[visit->stack];

    if (first->branch)
        table_intern(&growth->other_visits, visit);
    else
        *first = (struct first_visit){visit->root, visit->branch};
}

static uint32_t add_stack(struct growth *growth, uint32_t root, uint32_t stack)
{
    const struct profile_stack *stacks = growth->profile->stacks.items;
    struct visit visit = {.root = root, .stack = stack, .branch = root};

    for (; visit.stack; visit.stack = stacks[visit.stack].parent) {
        uint32_t known = recall_visit(growth, &visit);

        if (known) {
            visit.branch = known;
            break;
        }
        vector_push(&growth->stack_path, visit.stack);
    }

    while (growth->stack_path.count > 0) {
        visit.stack = growth->stack_path.items[--growth->stack_path.count];
        visit.branch = add_frame(growth, visit.branch, stacks[visit.stack].frame);
        remember_visit(growth, &visit);
    }
    return visit.branch;
}

static void add_total(struct growth *growth, const struct profile_total *total)
{
    const struct profile_label *comm = profile_find_label(growth->profile, total->labels, "comm");
    uint32_t root = 0;

    if (comm)
        root = add_branch(growth, 0,
                          (struct call_function){.name = comm->text, .kind = CALL_TREE_PROCESS});

    uint32_t branch = add_stack(growth, root, total->stack);
    if (total->stream == growth->base_stream) {
        growth->branches.items[branch].base_value += total->value;
        return;
    }
    growth->branches.items[branch].self_value += total->value;
    growth->branches.items[branch].self_count += total->count;
}

static int compare_branches(const void *left, const void *right, void *context)
{
    const struct growth *growth = context;
    const struct branch *first = &growth->branches.items[*(const uint32_t *)left];
    const struct branch *second = &growth->branches.items[*(const uint32_t *)right];
    const struct call_function *functions = growth->tree->functions.items;

    if (first->parent != second->parent)
        return COMPARE(first->parent, second->parent);

    int order = strcmp(profile_string(growth->profile, functions[first->function].name),
                       profile_string(growth->profile, functions[second->function].name));
    return order ? order : COMPARE(first->function, second->function);
}

static void link_siblings(struct growth *growth)
{
    struct branch *branches = growth->branches.items;
    size_t count = growth->branches.count - 1;
    AUTO_FREE uint32_t *order = NEW_ARRAY(uint32_t, count);

    for (uint32_t i = 0; i < count; i++)
        order[i] = i + 1;
    qsort_r(order, count, sizeof(*order), compare_branches, growth);

    while (count-- > 0) {
        struct branch *parent = &branches[branches[order[count]].parent];

        branches[order[count]].next_sibling = parent->first_child;
        parent->first_child = order[count];
    }
}

static void flatten(const struct branch *branches, struct call_tree *tree)
{
    uint32_t depth = 0;

    for (uint32_t index = branches[0].first_child; index;) {
        const struct branch *branch = &branches[index];
        struct call_node node = {branch->function, depth, branch->self_value, branch->self_count,
                                 branch->base_value};

        vector_push(&tree->nodes, node);
        if (branch->first_child) {
            index = branch->first_child;
            depth++;
            continue;
        }

        for (; index && !branches[index].next_sibling; depth--)
            index = branches[index].parent;
        index = branches[index].next_sibling;
    }
}

/* The peak comes either now, when an index doubles, or when the branches have become nodes. */
static size_t count_peak_bytes(const struct growth *growth)
{
    size_t slots =
        growth->branches.untyped.index.capacity + growth->other_visits.untyped.index.capacity;
    size_t aids = growth->profile->stacks.count * sizeof(struct first_visit) +
                  growth->other_visits.count * sizeof(struct visit) +
                  slots * sizeof(struct hash_slot) * 3 / 2;

    return growth->branches.count * sizeof(struct branch) +
           MAXIMUM(aids, growth->branches.count * sizeof(struct call_node));
}

static void add_totals(struct growth *growth, const struct comparison *comparison)
{
    struct report_sink *sink = comparison->sink;

    growth->first_visits = NEW_ARRAY(struct first_visit, growth->profile->stacks.count);
    table_init_keyed(&growth->other_visits, offsetof(struct visit, branch));

    profile_for_each(&growth->profile->totals, total) {
        if (total->stream == comparison->stream || total->stream == comparison->base_stream)
            add_total(growth, total);
        if (sink && count_peak_bytes(growth) > sink->tree_room)
            sink->is_tree_too_large = true;
        if (!comparison_drain(comparison))
            break;
    }

    free(growth->first_visits);
    table_deinit(&growth->other_visits);
    table_freeze(&growth->branches.untyped);
}

void call_tree_init(struct call_tree *tree, const struct comparison *comparison)
{
    const struct profile *profile = comparison->profile;
    AUTO_FREE uint32_t *function_by_name =
        comparison->matches_by_name ? NEW_ARRAY(uint32_t, profile->strings.offsets.count) : NULL;
    struct growth growth = {tree, profile, comparison->base_stream, function_by_name};

    *tree = (struct call_tree){0};
    table_init(&tree->functions);
    table_init_keyed(&growth.branches, offsetof(struct branch, first_child));

    add_totals(&growth, comparison);
    link_siblings(&growth);
    flatten(growth.branches.items, tree);

    table_deinit(&growth.branches);
    vector_deinit(&growth.stack_path);
    vector_deinit(&growth.symbol_path);
}

void call_tree_deinit(struct call_tree *tree)
{
    table_deinit(&tree->functions);
    vector_deinit(&tree->nodes);
}

uint64_t *call_tree_add_up(const struct call_tree *tree, bool is_base)
{
    uint64_t *values = NEW_ARRAY(uint64_t, tree->nodes.count);
    AUTO_FREE uint64_t *unclaimed_at_depth = NEW_ARRAY(uint64_t, tree->nodes.count + 1);

    for (size_t i = tree->nodes.count; i-- > 0;) {
        const struct call_node *node = &tree->nodes.items[i];
        uint64_t *unclaimed = &unclaimed_at_depth[node->depth];

        values[i] = (is_base ? node->base_value : node->self_value) + unclaimed[1];
        unclaimed[0] += values[i];
        unclaimed[1] = 0;
    }
    return values;
}
