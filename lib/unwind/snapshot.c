#include "lib/unwind/snapshot.h"

#include "lib/unwind/general_step.h"
#include "lib/unwind/jit_rule.h"

struct walker_host {
    const struct stack_snapshot *snapshot;
    const struct code_locator *locator;
    const struct unwind_state *state;
    struct code_location location;
};

static enum unwind_status read_part(const struct stack_snapshot *snapshot, uint64_t address,
                                    uint64_t *value)
{
    uint64_t offset = address - snapshot->address;
    struct cursor cursor = cursor_at(snapshot->bytes, offset);
    uint64_t page = offset / ARCH_PAGE_SIZE;

    *value = cursor_u64(&cursor);
    if (cursor.failed || page >= 64)
        return UNWIND_BEYOND_COPY;
    return snapshot->readable_pages >> page & 1 ? UNWIND_CONTINUE : UNWIND_UNREADABLE;
}

enum unwind_status snapshot_read(const struct stack_snapshot *snapshot, uint64_t address,
                                 uint64_t *value)
{
    enum unwind_status status = read_part(snapshot, address, value);

    for (const struct stack_snapshot *part = snapshot->next; part && status == UNWIND_BEYOND_COPY;
         part = part->next)
        status = read_part(part, address, value);

    if (status == UNWIND_BEYOND_COPY && snapshot->missed)
        *snapshot->missed = address;
    return status;
}

static enum unwind_status walker_read(struct walker_host *host, uint64_t address, uint64_t *value)
{
    return snapshot_read(host->snapshot, address, value);
}

static enum unwind_status walker_find_rule(struct walker_host *host, uint64_t address,
                                           struct unwind_rule *rule)
{
    host->location = (struct code_location){0};

    enum unwind_status status =
        host->locator->locate(host->locator->context, address, &host->location);
    *rule = host->location.rule;

    const struct loop_hints *hints = host->location.generated ? host->locator->hints : NULL;
    for (uint32_t number = 0;
         hints && number < JIT_TRY_LIMIT && jit_rule_try(host, host->state, hints, number, rule);)
        number++;
    return status;
}

/* Takes the step that the walker has no rule for. */
static enum unwind_status take_general_step(struct walker_host *host, struct unwind_state *state)
{
    struct cfi_function function;
    struct cfi_rows rows;

    if (!host->location.source ||
        unwind_source_find_row(host->location.source, host->location.offset, &function, &rows))
        return UNWIND_NO_INFO;
    return general_step(host, state, &function, &rows.row);
}

static enum unwind_status locate_given_rule(void *rule, uint64_t address,
                                            struct code_location *location)
{
    (void)address;
    location->rule = *(const struct unwind_rule *)rule;
    return UNWIND_CONTINUE;
}

enum unwind_status snapshot_step(const struct stack_snapshot *snapshot,
                                 const struct unwind_rule *rule, struct unwind_state *state,
                                 struct unwind_frame *frame)
{
    struct unwind_rule copy = *rule;
    struct code_locator locator = {locate_given_rule, &copy};
    struct walker_host host = {.snapshot = snapshot, .locator = &locator};

    return walker_step(&host, state, &copy, frame);
}

enum unwind_status snapshot_walk(const struct stack_snapshot *snapshot,
                                 const struct code_locator *locator, struct unwind_state *state,
                                 size_t frame_limit, struct frame_list *frames)
{
    struct walker_host host = {.snapshot = snapshot, .locator = locator, .state = state};

    while (frames->count < frame_limit) {
        struct unwind_rule rule = {0};
        struct unwind_frame frame;
        enum unwind_status status =
            locator->step ? locator->step(locator->context, state, &frame) : UNWIND_NEED_RULE;

        if (status == UNWIND_NEED_RULE)
            status = walker_step(&host, state, &rule, &frame);
        if (status == UNWIND_NEED_RULE && rule.kind == RULE_GENERAL)
            status = take_general_step(&host, state);
        if (!unwind_can_resume(status))
            vector_push(frames, frame);
        if (status)
            return status;
    }
    return UNWIND_TOO_DEEP;
}
