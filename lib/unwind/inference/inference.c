#include "lib/unwind/inference/inference.h"

#include <sys/syscall.h>

#include "lib/unwind/cfi_rule.h"
#include "lib/unwind/follower.h"

/* An unrolled matrix kernel can be tens of thousands of instructions long. */
#define STEP_LIMIT 100000
#define PENDING_PATH_LIMIT 2048
#define PROPOSAL_LIMIT 16
#define THREAD_END_STEPS 8
#define NEARBY_STEPS 64

struct visit {
    uint64_t pc;
    struct value stack_pointer;
};

/* Visits each instruction that can be reached, once, by the first path that gets there. */
struct search {
    struct emulator emulator;
    struct path path;
    VECTOR(struct path) pending;
    TABLE(struct visit) visited;
    bool is_path_over;
};

#define AUTO_SEARCH CLEANUP(search_deinit)

static void search_init(struct search *search, const struct unwind_source *source, uint64_t pc)
{
    *search = (struct search){0};
    emulator_init(&search->emulator, source->object);
    path_init(&search->path, pc);
    table_init_keyed(&search->visited, sizeof(uint64_t));
}

static void search_deinit(struct search *search)
{
    emulator_deinit(&search->emulator);
    vector_deinit(&search->pending);
    table_deinit(&search->visited);
}

static const struct visit *find_visit(const struct search *search, uint64_t pc)
{
    struct visit key = {pc};
    uint32_t index = table_find(&search->visited, &key);

    return index ? &search->visited.items[index] : NULL;
}

/* Leaves `path` at an instruction that has not been visited. Returns false if there is none. */
static bool search_next(struct search *search)
{
    while (search->is_path_over || find_visit(search, search->path.pc)) {
        if (search->pending.count == 0)
            return false;
        search->path = search->pending.items[--search->pending.count];
        search->is_path_over = false;
    }

    struct visit visit = {search->path.pc, search->path.registers[ARCH_SP]};
    return table_intern(&search->visited, &visit) < STEP_LIMIT;
}

static void take_branch(struct search *search, const struct step *step)
{
    const struct visit *earlier = find_visit(search, step->target);
    struct value *sp = &search->path.registers[ARCH_SP];

    if (!earlier && search->pending.count < PENDING_PATH_LIMIT) {
        vector_push(&search->pending, search->path);
        search->pending.items[search->pending.count - 1].pc = step->target;
    }

    /* A loop that probes a large frame moves the stack each time round, and we go round only once.
     */
    if (step->tests_stack)
        *sp = search->path.compared;
    else if (earlier && earlier->stack_pointer.symbol == sp->symbol &&
             earlier->stack_pointer.offset != sp->offset)
        *sp = emulator_unknown(&search->emulator);
}

static struct step search_step(struct search *search)
{
    struct step step = follower_step(&search->emulator, &search->path);

    if (step.flow == FLOW_BRANCH)
        take_branch(search, &step);
    if (step.flow == FLOW_JUMP)
        search->path.pc = step.target;
    search->is_path_over = step.flow > FLOW_JUMP;
    return step;
}

static bool set_cfa(const struct emulator *emulator, struct value cfa, struct unwind_rule *rule)
{
    struct value base = cfa;

    *rule = (struct unwind_rule){.kind = RULE_OFFSET, .flags = RULE_INFERRED, .return_at = -1};
    if (emulator_origin(emulator, cfa.symbol, &base)) {
        rule->kind = RULE_INDIRECT;
        rule->addend = (int16_t)cfa.offset;
    }

    rule->base = (uint8_t)base.symbol;
    rule->offset = (int32_t)base.offset;
    return base.symbol < ARCH_REGISTER_COUNT && rule->offset == (int64_t)base.offset &&
           (rule->kind == RULE_OFFSET || rule->addend == (int64_t)cfa.offset);
}

static int16_t words_between(struct value from, struct value to)
{
    int16_t words;

    if (from.symbol != to.symbol || !rule_to_words((int64_t)(to.offset - from.offset), &words))
        return RULE_LOST;
    return words;
}

/* Says where a register was saved: from the CFA if possible, else from the stack pointer. */
static void set_saved(struct unwind_rule *rule, uint32_t slot, struct value address,
                      struct value cfa, struct value sp)
{
    rule->saved[slot] = words_between(cfa, address);
    if (rule->saved[slot] == RULE_LOST && words_between(sp, address) != RULE_LOST) {
        rule->saved[slot] = words_between(sp, address);
        rule->saved_from_register |= 1U << slot;
        rule->flags |= RULE_SAVED_FROM_SP;
    }
}

/* If the instructions show an ordinary frame pointer, following it is no inference. */
static void trust_frame_pointer(struct unwind_rule *rule)
{
    if (rule->kind == RULE_OFFSET && rule->base == ARCH_FP && rule->offset == 2 * ARCH_WORD &&
        rule->saved[ARCH_FP_SLOT] == -2)
        rule->flags &= ~RULE_INFERRED;
}

/* V8's tail calls take the caller's frame pointer through this one, and all else off the stack. */
static void restore_frame_pointer(const struct emulator *emulator, const struct path *path,
                                  struct unwind_rule *rule)
{
    struct value value = path->registers[ARCH_FP];
    struct value place;

    if (rule->saved[ARCH_FP_SLOT] == RULE_LOST && !rule->saved_from_register && value.offset == 0 &&
        emulator_origin(emulator, value.symbol, &place) &&
        value_equals(place, (struct value){ARCH_FP, 0})) {
        rule->saved[ARCH_FP_SLOT] = 0;
        rule->saved_from_register = 1U << ARCH_FP_SLOT;
    }
}

/* The rule at the path's start, given that it is about to return. */
static bool rule_at_return(struct search *search, struct unwind_rule *rule)
{
    struct emulator *emulator = &search->emulator;
    const struct path *path = &search->path;
    struct value return_address = follower_return_address(emulator, path);
    struct value place;

    if (return_address.offset != 0 || !emulator_origin(emulator, return_address.symbol, &place))
        return false;

    /*
     * Calling with no frame would misalign the stack. More likely that call never returns, and the
     * path has run on into the next function.
     */
    for (size_t i = 0; i < path->call_count; i++) {
        if (value_equals(path->calls[i], place))
            return false;
    }

    struct value cfa = value_plus(place, ARCH_WORD);
    if (!set_cfa(emulator, cfa, rule) || (cfa.symbol == ARCH_SP && (int64_t)cfa.offset <= 0))
        return false;

    for (uint32_t slot = 0; slot < ARCH_SAVED_COUNT; slot++) {
        struct value value = path->registers[arch_saved_register(slot)];

        rule->saved[slot] = RULE_LOST;
        if (value_equals(value, (struct value){arch_saved_register(slot), 0}))
            rule->saved[slot] = RULE_SAME;
        else if (value.offset == 0 && emulator_origin(emulator, value.symbol, &place))
            set_saved(rule, slot, place, cfa, (struct value){ARCH_SP, 0});
    }
    restore_frame_pointer(emulator, path, rule);
    trust_frame_pointer(rule);
    return true;
}

/* Whether a function with CFI begins here, and expects only a return address on the stack. */
static bool is_entry(const struct cfi_function *function, uint64_t pc)
{
    struct cfi_rows rows;

    cfi_rows_init(&rows, function);
    if (function->begin != pc || cfi_rows_next(&rows) <= 0)
        return false;

    struct unwind_rule rule = cfi_rule_from_row(function, &rows.row, pc);
    return rule.kind == RULE_OFFSET && rule.base == ARCH_SP && rule.offset == ARCH_CALL_PUSH_SIZE;
}

/* Takes one step. Returns whether the path is about to return, or to make a tail call. */
static bool step_towards_return(struct search *search, struct unwind_source *source)
{
    struct cfi_function function;

    if (cfi_table_find(&source->eh_frame, search->path.pc, &function) == 0) {
        search->is_path_over = true;
        return is_entry(&function, search->path.pc);
    }

    struct step step = search_step(search);
    struct value sp = search->path.registers[ARCH_SP];

    /* A computed jump is a switch, unless the frame has been taken down first. */
    if (step.flow == FLOW_JUMP_COMPUTED)
        return sp.symbol == ARCH_FP || (sp.symbol == ARCH_SP && (int64_t)sp.offset > 0);
    return step.flow == FLOW_RETURN || step.flow == FLOW_JUMP_TO_IMPORT;
}

bool inference_from_epilogue(struct unwind_source *source, uint64_t pc, bool follows_call,
                             const struct rule_judge *judge, struct unwind_rule *rule)
{
    AUTO_SEARCH struct search search;
    int proposals = 0;

    search_init(&search, source, pc);
    memcpy(search.emulator.example, judge->registers, sizeof(judge->registers));
    if (follows_call)
        search.path.calls[search.path.call_count++] = search.path.registers[ARCH_SP];

    while (proposals < PROPOSAL_LIMIT && search_next(&search)) {
        if (!step_towards_return(&search, source) || !rule_at_return(&search, rule))
            continue;
        if (judge->accepts(judge->context, rule))
            return true;
        proposals++;
    }
    return false;
}

static const struct store *find_store_of(const struct path *path, struct value content)
{
    for (size_t i = 0; i < path->store_count; i++) {
        if (value_equals(path->stores[i].content, content))
            return &path->stores[i];
    }
    return NULL;
}

/* The rule at the path's end, given that it started at a function's entry. */
static bool rule_since_entry(const struct search *search, struct unwind_rule *rule)
{
    const struct path *path = &search->path;
    const struct value cfa = {ARCH_SP, ARCH_CALL_PUSH_SIZE};
    uint32_t base = path->registers[ARCH_SP].symbol == ARCH_SP ? ARCH_SP : ARCH_FP;

    for (uint32_t slot = 0; slot < ARCH_SAVED_COUNT && path->registers[base].symbol != ARCH_SP;
         slot++)
        base = arch_saved_register(slot);
    if (path->registers[base].symbol != ARCH_SP ||
        !set_cfa(&search->emulator, (struct value){base, cfa.offset - path->registers[base].offset},
                 rule))
        return false;

    for (uint32_t slot = 0; slot < ARCH_SAVED_COUNT; slot++) {
        struct value original = {arch_saved_register(slot), 0};
        const struct store *saved = find_store_of(path, original);

        rule->saved[slot] = RULE_LOST;
        if (value_equals(path->registers[original.symbol], original))
            rule->saved[slot] = RULE_SAME;
        else if (saved)
            set_saved(rule, slot, saved->address, cfa, path->registers[ARCH_SP]);
    }
    trust_frame_pointer(rule);
    return true;
}

static bool search_reach(struct search *search, uint64_t pc)
{
    while (search_next(search)) {
        if (search->path.pc == pc)
            return true;
        search_step(search);
    }
    return false;
}

bool inference_from_prologue(struct unwind_source *source, uint64_t entry, uint64_t pc,
                             struct unwind_rule *rule)
{
    AUTO_SEARCH struct search search;

    search_init(&search, source, entry);
    return search_reach(&search, pc) && rule_since_entry(&search, rule);
}

bool inference_sets_frame_pointer(const struct unwind_source *source, uint64_t entry, uint64_t pc)
{
    AUTO_SEARCH struct search search;

    search_init(&search, source, entry);
    return search_reach(&search, pc) &&
           value_equals(search.path.registers[ARCH_FP],
                        value_plus((struct value){ARCH_SP, 0}, -ARCH_WORD));
}

bool inference_ends_thread(const struct unwind_source *source, uint64_t pc)
{
    AUTO_SEARCH struct search search;

    search_init(&search, source, pc);
    for (int i = 0; i < THREAD_END_STEPS; i++) {
        struct value number = search.path.registers[ARCH_SYSTEM_CALL_NUMBER];
        enum flow flow = search_step(&search).flow;

        if (flow != FLOW_NEXT)
            return flow == FLOW_SYSTEM_CALL &&
                   value_equals(number, (struct value){SYMBOL_ZERO, SYS_exit});
    }
    return false;
}

bool inference_never_returns(const struct unwind_source *source, uint64_t pc)
{
    AUTO_SEARCH struct search search;
    struct cfi_function function;
    uint64_t end = cfi_table_find(&source->eh_frame, pc, &function) ? UINT64_MAX : function.end;

    search_init(&search, source, pc);
    for (int i = 0; i < NEARBY_STEPS; i++) {
        if (!search_next(&search))
            return true;

        enum flow flow = search_step(&search).flow;
        if (flow > FLOW_JUMP && flow != FLOW_STOP)
            return false;
        search.is_path_over |= flow == FLOW_CALL && search.path.pc == end;
    }
    return false;
}

bool inference_uses_frame_pointer(const struct unwind_source *source, uint64_t pc)
{
    AUTO_SEARCH struct search search;

    search_init(&search, source, pc);
    for (int i = 0; i < NEARBY_STEPS && search_next(&search); i++)
        search_step(&search);

    vector_for_each(&search.emulator.loads, address) {
        if (address->symbol == ARCH_FP && (int64_t)address->offset < 0)
            return true;
    }
    return false;
}

/* A bit for each register whose change would make the rule untrue. */
static uint32_t registers_relied_on(const struct unwind_rule *rule)
{
    uint32_t relied = 1U << rule->base;

    if (rule->kind == RULE_FRAME_POINTER)
        return 1U << ARCH_SP | 1U << ARCH_FP;
    if (rule->flags & RULE_SAVED_FROM_SP)
        relied |= 1U << ARCH_SP;

    for (uint32_t slot = 0; slot < ARCH_SAVED_COUNT; slot++)
        relied |= (uint32_t)(rule->saved[slot] == RULE_SAME) << arch_saved_register(slot);
    return relied;
}

void inference_spread(struct unwind_source *source, uint64_t pc, const struct unwind_rule *rule)
{
    AUTO_SEARCH struct search search;
    uint32_t relied = registers_relied_on(rule);
    struct cfi_function function;

    search_init(&search, source, pc);
    while (search_next(&search)) {
        uint64_t begin = search.path.pc;
        if (object_bytes_at(source->object, begin).left == 0 ||
            cfi_table_find(&source->eh_frame, begin, &function) == 0) {
            search.is_path_over = true;
            continue;
        }

        /* What follows a call may be another function, so that is learned when a sample gets there.
         */
        struct step step = search_step(&search);
        uint64_t end = begin + step.length;

        /* A caller's rule is looked up at the last byte of its call. */
        end -= step.flow == FLOW_CALL && follower_is_replacement_point(source->object, end);
        unwind_source_learn(source, begin, end, rule);
        if ((step.written & relied) || step.flow == FLOW_CALL)
            search.is_path_over = true;
    }
}
