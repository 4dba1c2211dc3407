#include "daemon/collector/sources/probes/hits.h"

#include "daemon/collector/pipeline/recorder.h"
#include "daemon/collector/pipeline/slice_events.h"
#include "lib/base/utf8.h"
#include "lib/profile/builder.h"
#include "lib/trace/arguments.h"

#define CUT_MARK "…"

/* Returns NULL if the bytes are no hit. */
static const struct planned_site *read_hit(struct probes *probes, struct cursor *bytes,
                                           struct probe_hit *hit)
{
    *hit = cursor_value(bytes, struct probe_hit);
    if (bytes->failed || hit->site >= probes->plan.sites.count)
        return NULL;

    const struct planned_site *planned = &probes->plan.sites.items[hit->site];
    const struct probe_site *site = &planned->site;
    bool is_span = probes->plan.request->probes.items[site->probe].end_count > 1;

    probes->has_fired[site->end] |= 1ULL << site->probe;
    hit->event.detail = site->probe;
    hit->event.kind = is_span ? (site->end ? TRACE_SPAN_END : TRACE_SPAN_BEGIN) : TRACE_PROBE;
    return planned;
}

static void append_text(struct buffer *data, const char *name, struct cursor value)
{
    char text[PROBE_STRING_LIMIT + sizeof(CUT_MARK)];
    size_t length = strnlen((const char *)value.next, value.left);
    bool is_cut = length > PROBE_STRING_LIMIT;

    /* Between characters, if it is UTF-8. */
    length = MINIMUM(length, (size_t)PROBE_STRING_LIMIT);
    while (is_cut && length > PROBE_STRING_LIMIT - 3 && utf8_is_continuation(value.next[length]))
        length--;

    snprintf(text, sizeof(text), "%.*s%s", (int)length, value.next, is_cut ? CUT_MARK : "");
    trace_argument_append(data,
                          &(struct trace_argument){TRACE_ARGUMENT_STRING, name, .text = text});
}

static void encode_arguments(const struct planned_site *planned, const struct probe_hit *hit,
                             struct cursor bytes, struct buffer *data)
{
    static const enum trace_argument_type types[PROBE_FORM_STRING] = {
        [PROBE_FORM_UNREADABLE] = TRACE_ARGUMENT_UNREADABLE,
        [PROBE_FORM_SIGNED] = TRACE_ARGUMENT_SIGNED,
        [PROBE_FORM_UNSIGNED] = TRACE_ARGUMENT_UNSIGNED,
        [PROBE_FORM_POINTER] = TRACE_ARGUMENT_POINTER,
    };

    for (uint32_t i = 0; i < planned->site.argument_count; i++) {
        struct cursor value = cursor_split(&bytes, hit->sizes[i]);
        uint32_t form = value.left > 0 ? planned->site.arguments[i].form : PROBE_FORM_UNREADABLE;

        cursor_take(&bytes, -(size_t)hit->sizes[i] % sizeof(uint64_t));
        if (form >= PROBE_FORM_STRING)
            append_text(data, planned->names[i], value);
        else
            trace_argument_append(
                data, &(struct trace_argument){types[form], planned->names[i], cursor_u64(&value)});
    }

    if (planned->is_early)
        trace_argument_append(
            data, &(struct trace_argument){TRACE_ARGUMENT_UNSIGNED, "ended_at_jump", 1});
}

static void add_crowded(struct slice *slice, const struct probe_site *site, struct probe_hit *hit)
{
    struct profile_total total = {
        .stream = slice->streams[SOURCE_FIRST_PROBE + site->probe],
        .count = 1,
        .value = hit->event.value,
    };

    if (site->takes_stack) {
        hit->comm[COMM_SIZE - 1] = '\0';
        total.labels =
            recorder_add_process_labels(slice->profile, hit->event.pid, TENANT_NO_USER, hit->comm);
        profile_add_lost(slice->profile, total, LOSS_PROBES_CROWDED);
    }
    timeline_add_lost(slice,
                      (struct trace_event){hit->event.time, .value = 1, .pid = hit->event.pid,
                                           .tid = hit->event.tid, .cpu = hit->event.cpu},
                      LOSS_PROBES_CROWDED);
}

void probe_hits_accept(struct probes *probes, struct slices *slices, struct cursor bytes)
{
    AUTO_BUFFER struct buffer data = {0};
    struct probe_hit hit;
    const struct planned_site *planned = read_hit(probes, &bytes, &hit);
    struct slice *slice = planned ? slices_at(slices, hit.event.time) : NULL;

    if (slice && hit.type == RECORD_CROWDED_PROBE) {
        add_crowded(slice, &planned->site, &hit);
    } else if (slice) {
        encode_arguments(planned, &hit, bytes, &data);
        timeline_add(slice, &hit.event, data.items, data.count);
    }
}

void probe_hits_add(struct probes *probes, struct slice *slice, struct cursor bytes,
                    struct profile_total total)
{
    AUTO_BUFFER struct buffer data = {0};
    struct probe_hit hit;
    const struct planned_site *planned = read_hit(probes, &bytes, &hit);
    if (!planned)
        return;

    if (slice->keeps_events)
        encode_arguments(planned, &hit, bytes, &data);
    timeline_add_total(slice, total, hit.event, data.items, data.count);
}
