#include "lib/push/delivery.h"

/* Half of the burst that the server allows a tenant. */
#define REQUEST_SIZE_LIMIT (1U << 20)
/* The server answers 500 to a profile that it cannot parse, as well as to its own faults. */
#define INTERNAL_ERROR_LIMIT 10
#define REFUSED_LIMIT 2048
/* By then the cause has probably gone, and sending all the others alone would take minutes. */
#define RECOVERY_LIMIT 2

void delivery_deinit(struct delivery *delivery)
{
    delivery_end(delivery);
    vector_deinit(&delivery->refused);
}

static uint64_t *find_refused(const struct delivery *delivery, const struct series_part *part)
{
    vector_for_each(&delivery->refused, identity) {
        if (*identity == part->identity)
            return identity;
    }
    return NULL;
}

void delivery_begin(struct delivery *delivery, struct series_parts parts, size_t settled_count)
{
    delivery->parts = parts;
    delivery->states = NEW_ARRAY(enum part_state, parts.count + 1);
    delivery->may_be_stored = NEW_ARRAY(bool, parts.count + 1);
    delivery->must_ask = false;
    delivery->settled_count = MINIMUM(settled_count, parts.count);
    delivery->batch_limit = DELIVERY_PART_LIMIT;
    delivery->internal_errors = 0;

    for (size_t i = 0; i < parts.count; i++)
        delivery->states[i] =
            find_refused(delivery, &parts.items[i]) ? PART_REFUSED_BEFORE : PART_WAITING;
}

void delivery_end(struct delivery *delivery)
{
    series_parts_deinit(&delivery->parts);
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
    size_t end = MINIMUM(first + DELIVERY_PART_LIMIT, delivery->parts.count);
    size_t limit = delivery->states[first] == PART_WAITING ? delivery->batch_limit : 1;
    size_t size = 0;

    delivery->batch.count = 0;
    for (size_t i = first; i < end && delivery->batch.count < limit; i++) {
        const struct series_part *part = &delivery->parts.items[i];

        if (i > first && delivery->states[i] != PART_WAITING)
            continue;
        if (i > first && size + part->size > REQUEST_SIZE_LIMIT)
            break;

        vector_push(&delivery->batch, i);
        buffer_append(body, part->body.items, part->body.count);
        size += part->size;
    }
    return size;
}

static void note_refusal(struct delivery *delivery, const struct series_part *part)
{
    delivery->recoveries = 0;
    if (find_refused(delivery, part))
        return;

    if (delivery->refused.count == REFUSED_LIMIT)
        vector_remove(&delivery->refused, 0, 1);
    vector_push(&delivery->refused, part->identity);
}

static void note_recovery(struct delivery *delivery, const struct series_part *part)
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

/* With 400 and 429 the server keeps the rest of a request. The others leave the outcome unknown. */
static bool may_have_stored(const struct push_answer *answer, size_t count)
{
    long status = answer->status;

    if (status == 400 || status == 429)
        return count > 1;
    return status == 0 ? answer->was_sent : status == 408 || status >= 499;
}

/* An earlier doubt is raised again, since the server may have been slow to show the part. */
static void note_doubt(struct delivery *delivery, const struct push_answer *answer)
{
    vector_for_each(&delivery->batch, index)
        delivery->may_be_stored[*index] |= may_have_stored(answer, delivery->batch.count);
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

/* Most errors quote the labels of the series. It is only a hint, which a request then tests. */
static void mark_quoted(struct delivery *delivery, const char *words)
{
    for (size_t i = delivery->settled_count; i < delivery->parts.count; i++) {
        AUTO_FREE char *label =
            memory_format("service_name=\"%s\"", delivery->parts.items[i].service);

        if (delivery->states[i] == PART_WAITING && strstr(words, label))
            delivery->states[i] = PART_QUOTED;
    }
}

/* The server also answers 500 while it cannot reach its storage, and that is no fault of a part. */
static bool may_be_unparsable(const struct push_answer *answer)
{
    static const char *const outages[] = {"rpc error", "unavailable", "live replicas required",
                                          "empty ring", "unhealthy instances"};

    for (size_t i = 0; i < ARRAY_SIZE(outages); i++) {
        if (strcasestr(answer->words, outages[i]))
            return false;
    }
    return answer->status == 500;
}

/* Halving finds the part that the server objects to, or the size of request that it can take. */
static bool calls_for_halving(const struct push_answer *answer)
{
    return answer->outcome == PUSH_REJECTED || answer->status == 429 || may_be_unparsable(answer) ||
           answer->status == 504 || answer->has_timed_out;
}

struct delivery_result delivery_settle(struct delivery *delivery, const struct push_answer *answer)
{
    size_t count = delivery->batch.count;

    if (answer->outcome == PUSH_ACCEPTED) {
        size_t unchecked = count_unchecked(delivery);

        settle_batch(delivery, true);
        delivery->batch_limit = MINIMUM(delivery->batch_limit * 2, (size_t)DELIVERY_PART_LIMIT);
        return (struct delivery_result){PUSH_ACCEPTED, .accepted = count, .unchecked = unchecked};
    }

    if (count == 1 &&
        (answer->outcome == PUSH_REJECTED ||
         (may_be_unparsable(answer) && ++delivery->internal_errors >= INTERNAL_ERROR_LIMIT))) {
        settle_batch(delivery, false);
        return (struct delivery_result){PUSH_REJECTED, .rejected = 1};
    }

    note_doubt(delivery, answer);
    if (answer->outcome == PUSH_REJECTED)
        mark_quoted(delivery, answer->words);
    if (count > 1 && calls_for_halving(answer))
        delivery->batch_limit = count / 2;
    return (struct delivery_result){answer->outcome};
}
