#include "lib/push/delivery.h"

/* A part is dropped once it has failed this often by itself, in a way that may be its fault. */
#define INTERNAL_ERROR_LIMIT 10
#define REFUSED_LIMIT 2048
/* By then the cause has probably gone, and sending all the others alone would take minutes. */
#define RECOVERY_LIMIT 2

void delivery_deinit(struct delivery *delivery)
{
    delivery_end(delivery);
    vector_deinit(&delivery->refused);
}

static uint64_t *find_refused(const struct delivery *delivery, const struct push_part *part)
{
    vector_for_each(&delivery->refused, identity) {
        if (*identity == part->identity)
            return identity;
    }
    return NULL;
}

void delivery_begin(struct delivery *delivery, const struct exporter_type *type,
                    struct push_parts parts, size_t settled_count)
{
    delivery->type = type;
    delivery->parts = parts;
    delivery->states = NEW_ARRAY(enum part_state, parts.count + 1);
    delivery->may_be_stored = NEW_ARRAY(bool, parts.count + 1);
    delivery->must_ask = false;
    delivery->settled_count = MINIMUM(settled_count, parts.count);
    delivery->batch_limit = delivery->type->request_part_limit;
    delivery->internal_errors = 0;

    for (size_t i = 0; i < parts.count; i++)
        delivery->states[i] =
            find_refused(delivery, &parts.items[i]) ? PART_REFUSED_BEFORE : PART_WAITING;
}

void delivery_end(struct delivery *delivery)
{
    push_parts_deinit(&delivery->parts);
    vector_deinit(&delivery->batch);
    free(TAKE(delivery->states));
    free(TAKE(delivery->may_be_stored));
}

void delivery_doubt_all(struct delivery *delivery)
{
    for (size_t i = delivery->settled_count; i < delivery->parts.count; i++)
        delivery->may_be_stored[i] = delivery->must_ask = true;
}

void delivery_stop_asking(struct delivery *delivery, bool was_answered)
{
    delivery->must_ask = false;
    delivery->has_given_up_asking = !was_answered;
}

bool delivery_is_done(const struct delivery *delivery)
{
    return delivery->settled_count == delivery->parts.count;
}

size_t delivery_next(struct delivery *delivery, struct buffer *body)
{
    /* A restart goes on from `settled_count`, so this also bounds what it may send again. */
    size_t first = delivery->settled_count;
    size_t end = MINIMUM(first + delivery->type->request_part_limit, delivery->parts.count);
    size_t limit = delivery->states[first] == PART_WAITING ? delivery->batch_limit : 1;
    size_t size = 0;

    delivery->batch.count = 0;
    for (size_t i = first; i < end && delivery->batch.count < limit; i++) {
        const struct push_part *part = &delivery->parts.items[i];

        if (i > first && delivery->states[i] != PART_WAITING)
            continue;
        if (i > first && size + part->size > delivery->type->request_size_limit)
            break;

        vector_push(&delivery->batch, i);
        buffer_append(body, part->body.items, part->body.count);
        size += part->size;
    }
    return size;
}

static void note_refusal(struct delivery *delivery, const struct push_part *part)
{
    delivery->recoveries = 0;
    if (find_refused(delivery, part))
        return;

    if (delivery->refused.count == REFUSED_LIMIT)
        vector_remove(&delivery->refused, 0, 1);
    vector_push(&delivery->refused, part->identity);
}

static void note_recovery(struct delivery *delivery, const struct push_part *part)
{
    uint64_t *identity = find_refused(delivery, part);

    if (identity)
        vector_remove(&delivery->refused, (size_t)(identity - delivery->refused.items), 1);
    if (++delivery->recoveries < RECOVERY_LIMIT)
        return;

    delivery->refused.count = 0;
    for (size_t i = 0; i < delivery->parts.count; i++) {
        if (delivery->states[i] == PART_REFUSED_BEFORE)
            delivery->states[i] = PART_WAITING;
    }
}

static void settle_batch(struct delivery *delivery, bool is_accepted)
{
    vector_for_each(&delivery->batch, index) {
        if (!is_accepted)
            note_refusal(delivery, &delivery->parts.items[*index]);
        else if (delivery->states[*index] == PART_REFUSED_BEFORE)
            note_recovery(delivery, &delivery->parts.items[*index]);
        delivery->states[*index] = PART_SETTLED;
        delivery->may_be_stored[*index] = false;
    }

    while (delivery->states[delivery->settled_count] == PART_SETTLED)
        delivery->settled_count++;
    delivery->internal_errors = 0;
}

size_t delivery_settle_stored(struct delivery *delivery, const bool *is_shown)
{
    delivery->batch.count = 0;
    for (size_t i = 0; i < delivery->parts.count; i++) {
        if (is_shown[i] && delivery->may_be_stored[i])
            vector_push(&delivery->batch, i);
    }

    if (delivery->batch.count > 0)
        settle_batch(delivery, true);
    return delivery->batch.count;
}

/* An earlier doubt is raised again, since the server may have been slow to show the part. */
static void note_doubt(struct delivery *delivery, const struct push_answer *answer)
{
    bool may_have_stored = answer->remains == PUSH_KEPT_ANY ||
                           (answer->remains == PUSH_KEPT_OTHERS && delivery->batch.count > 1);

    vector_for_each(&delivery->batch, index)
        delivery->may_be_stored[*index] |= may_have_stored;
    for (size_t i = 0; i < delivery->parts.count; i++)
        delivery->must_ask |= delivery->may_be_stored[i];
}

static size_t count_unchecked(const struct delivery *delivery)
{
    size_t count = 0;

    vector_for_each(&delivery->batch, index)
        count += delivery->has_given_up_asking && delivery->may_be_stored[*index];
    return count;
}

static void mark_blamed(struct delivery *delivery, const char *words)
{
    for (size_t i = delivery->settled_count; i < delivery->parts.count; i++) {
        if (delivery->states[i] == PART_WAITING &&
            delivery->type->blames(words, &delivery->parts.items[i]))
            delivery->states[i] = PART_BLAMED;
    }
}

struct delivery_result delivery_settle(struct delivery *delivery, const struct push_answer *answer)
{
    size_t count = delivery->batch.count;

    if (answer->outcome == PUSH_ACCEPTED) {
        size_t unchecked = count_unchecked(delivery);

        settle_batch(delivery, true);
        delivery->batch_limit =
            MINIMUM(delivery->batch_limit * 2, delivery->type->request_part_limit);
        return (struct delivery_result){PUSH_ACCEPTED, .accepted = count, .unchecked = unchecked};
    }

    if (count == 1 &&
        (answer->outcome == PUSH_REJECTED ||
         (answer->may_be_fault_of_part && ++delivery->internal_errors >= INTERNAL_ERROR_LIMIT))) {
        settle_batch(delivery, false);
        return (struct delivery_result){PUSH_REJECTED, .rejected = 1};
    }

    note_doubt(delivery, answer);
    if (answer->outcome == PUSH_REJECTED && delivery->type->blames)
        mark_blamed(delivery, answer->words);

    /* Halving finds the part that the server objects to, or the size of request that it takes. */
    if (count > 1 && (answer->outcome == PUSH_REJECTED || answer->may_be_fault_of_part ||
                      answer->calls_for_halving))
        delivery->batch_limit = count / 2;
    return (struct delivery_result){answer->outcome};
}
