#include "daemon/server/api/answer.h"

#include <ctype.h>
#include <inttypes.h>

#include "daemon/server/api/fitting.h"
#include "lib/base/input/moment.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/fuse.h"
#include "lib/profile/derived/narrow.h"

#define FILE_SUBJECT_LIMIT 120

#define FOLDED_SIZE_LIMIT 1e9

/* The body is moved to the budget for replies whenever this much has been written. */
#define FLUSH_SIZE ((size_t)256 << 10)

/* Output that compresses well takes long to reach that size. */
#define CALLS_PER_CHECK 256

/* A writer may hold this many copies of the profiles beside its call tree. */
#define PROFILE_COPIES 3

#define CUT_LIMIT 10

/* Proxies refuse long headers. */
#define STATED_GAP_LIMIT 20

struct writing {
    struct report_sink sink;
    struct request *request;
    size_t calls;
    /* As exchange_flush gives it, or -ECANCELED if the reply has been made an error. */
    int error;
};

/* Folded text has nowhere else to say what it covers. */
static void state_range(struct exchange *exchange, const char *prefix, const struct gathered *side)
{
    AUTO_FREE char *range_name = memory_format("%sRange", prefix);
    AUTO_FREE char *gaps_name = memory_format("%sGaps", prefix);
    AUTO_BUFFER struct buffer text = {0};

    buffer_format(&text, "%s/%s", moment_format(side->profile->begin).text,
                  moment_format(side->profile->end).text);
    exchange_add_header(exchange, range_name, buffer_text(&text));

    text.count = 0;
    for (size_t i = 0; i < MINIMUM(side->gaps.count, (size_t)STATED_GAP_LIMIT); i++)
        buffer_format(&text, "%s%s/%s", i ? ", " : "",
                      moment_format(side->gaps.items[i].begin).text,
                      moment_format(side->gaps.items[i].end).text);
    if (side->gaps.count > STATED_GAP_LIMIT)
        buffer_format(&text, ", and %zu more", side->gaps.count - STATED_GAP_LIMIT);
    if (text.count > 0)
        exchange_add_header(exchange, gaps_name, buffer_text(&text));
}

static void state_scaling(struct exchange *exchange, const struct report *report)
{
    bool has_both = report->profile->totals.count > 1 && report->base->totals.count > 1;
    AUTO_BUFFER struct buffer text = {0};

    if (report_scaling(report) == SCALING_RATE && report->covered_time && report->base_covered_time)
        buffer_format(&text, "rate; factor=%.6g",
                      (double)report->covered_time / (double)report->base_covered_time);
    else
        buffer_append_text(&text, report->scaling == SCALING_TOTAL && has_both ? "total" : "none");
    exchange_add_header(exchange, "X-Smolder-Base-Scale", buffer_text(&text));
}

static void append_subject(struct buffer *name, const struct query *query)
{
    for (size_t i = 0; i < query->types.count; i++)
        buffer_format(name, "%s%s", i ? "+" : "", query->types.names[i]);
    vector_for_each(&query->filter.conditions, condition)
        buffer_format(name, "-%s", *condition->value ? condition->value : "none");
    vector_for_each(&query->filter.pids, pid)
        buffer_format(name, "-pid%" PRIu32, *pid);
    if (query->view != VIEW_ALL)
        buffer_format(name, "-%s", profile_view_name(query->view));

    name->count = MINIMUM(name->count, (size_t)FILE_SUBJECT_LIMIT);
    vector_for_each(name, letter) {
        if (!isalnum((unsigned char)*letter) && !strchr("+-.", *letter))
            *letter = '_';
    }
}

static void append_range(struct buffer *name, const struct profile *profile)
{
    const uint64_t ends[] = {profile->begin, profile->end};

    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        struct units_text time = units_format_time(ends[i]);

        vector_push(name, '-');
        for (const char *letter = time.text; *letter; letter++) {
            if (isalnum((unsigned char)*letter))
                vector_push(name, *letter);
        }
    }
}

/* "cpu-nginx-20260301T031000Z-20260301T031500Z.pb.gz". */
static void name_file(struct exchange *exchange, const struct query *query,
                      const struct report *report)
{
    AUTO_BUFFER struct buffer name = {0};

    append_subject(&name, query);
    append_range(&name, report->profile);
    if (report->base) {
        buffer_append_text(&name, "-base");
        append_range(&name, report->base);
    }

    AUTO_FREE char *extension = format_usual_extension(query->format);
    AUTO_FREE char *value =
        memory_format("attachment; filename=\"%s%s\"", buffer_text(&name), extension);
    exchange_add_header(exchange, "Content-Disposition", value);
}

/* Does for a file what a page does for itself. Returns NULL for no profile, or if it cannot fuse.
 */
static struct profile *shape(const struct query *query, struct profile *profile)
{
    if (!profile || query->format->takes_several_streams)
        return profile ? profile_retain(profile) : NULL;

    AUTO_PROFILE struct profile *kept = query->drops_kernel_threads
                                            ? profile_without_idle_kernel(profile)
                                            : profile_retain(profile);
    return query->fuses ? profile_flatten(kept) : profile_retain(kept);
}

static bool drain(struct report_sink *sink)
{
    struct writing *writing = (struct writing *)sink;
    struct exchange *exchange = writing->request->exchange;

    if (!writing->error && exchange->body.count >= FLUSH_SIZE)
        writing->error = exchange_flush(exchange);
    if (!writing->error && ++writing->calls % CALLS_PER_CHECK == 0 &&
        !request_is_wanted(writing->request))
        writing->error = -ECANCELED;
    return !writing->error;
}

static void write_streams(const struct format *format, struct report report, struct buffer *body)
{
    if (format->takes_several_streams) {
        format->write(&report, body);
        return;
    }
    for (report.stream = 1; report.stream < report.profile->streams.count; report.stream++)
        format->write(&report, body);
}

/* Fails with -EFBIG if the profiles are too large, and with -ECANCELED if the reply is an error. */
static int write_body(struct request *request, const struct format *format, struct report report)
{
    struct exchange *exchange = request->exchange;
    size_t room = request_room(request);
    size_t copies = PROFILE_COPIES * (profile_bytes(report.profile) +
                                      (report.base ? profile_bytes(report.base) : 0));
    struct writing writing = {{drain, room - MINIMUM(copies, room)}, request};

    report.sink = &writing.sink;
    write_streams(format, report, &exchange->body);

    /* The writer may have added to the refusal, so it is made again. */
    if (writing.error == -ECANCELED && !request_is_wanted(request))
        return -ECANCELED;
    if (!writing.error && exchange->body.count >= FLUSH_SIZE)
        writing.error = exchange_flush(exchange);

    if (writing.sink.is_tree_too_large || writing.error == -EFBIG) {
        exchange_clear_body(exchange);
        return -EFBIG;
    }
    if (writing.error)
        exchange_refuse_body(exchange);
    return writing.error ? -ECANCELED : 0;
}

static void add_headers(struct exchange *exchange, const struct query *query,
                        const struct gathered *current, const struct gathered *base,
                        const struct report *report)
{
    exchange->content_type = query->format->content_type;
    state_range(exchange, "X-Smolder-", current);
    if (base->profile) {
        state_range(exchange, "X-Smolder-Base-", base);
        state_scaling(exchange, report);
    }
    if (query->format->is_binary)
        name_file(exchange, query, report);
}

static void refuse_fusing(struct exchange *exchange, const struct profile *profile)
{
    const char *other_unit = profile_find_other_unit(profile);

    if (other_unit)
        exchange_say(exchange, HTTP_BAD_REQUEST, "fuse: %s and %s cannot be added",
                     profile_string(profile, profile->streams.items[1].unit), other_unit);
    else
        exchange_say(exchange, HTTP_BAD_REQUEST,
                     "fuse: %s is an amount at one moment, and cannot be added to another type",
                     profile_find_mixed_level(profile));
}

/* Fails as write_body does. */
static int try_writing(struct request *request, const struct query *query,
                       const struct gathered *current, const struct gathered *base)
{
    struct exchange *exchange = request->exchange;
    AUTO_PROFILE struct profile *profile = shape(query, current->profile);
    AUTO_PROFILE struct profile *base_profile = shape(query, base->profile);
    struct report report = {
        .profile = profile,
        .shows_kernel_threads = query->shows_kernel_threads,
        .notice = exchange->viewer.sees_all ? NULL : exchange->viewer.notice,
        .gaps = current->gaps,
        .base = base_profile,
        .base_gaps = base->gaps,
        .scaling = query->scaling,
        .covered_time = current->covered_time,
        .base_covered_time = base->covered_time,
    };

    if (!profile || (base->profile && !base_profile)) {
        refuse_fusing(exchange, profile ? base->profile : current->profile);
        return -ECANCELED;
    }
    if (format_would_exceed(query->format, &report, FOLDED_SIZE_LIMIT)) {
        exchange_say(exchange, HTTP_BAD_REQUEST,
                     "format: the folded text would exceed the limit of 1 GB; narrow the query, or "
                     "use pprof");
        return -ECANCELED;
    }
    if (current->has_yielded || base->has_yielded)
        report.remarks = "stored data that overlaps both ranges is counted on one side only\n";

    int error = write_body(request, query->format, report);
    if (!error)
        add_headers(exchange, query, current, base, &report);
    return error;
}

/* The smaller side of a comparison is cut only if it is nearly as large as the other. */
static void cut_sides(struct feed *feed, struct gathered *current, struct gathered *base)
{
    size_t room = MAXIMUM(profile_working_size(current->profile),
                          base->profile ? profile_working_size(base->profile) : 0) *
                  2 / 3;

    fitting_cut(feed, &current->profile, room);
    profile_seal(current->profile);
    if (base->profile) {
        fitting_cut(feed, &base->profile, room);
        profile_seal(base->profile);
    }
}

bool answer_write(struct request *request, const struct query *query, struct gathered *current,
                  struct gathered *base)
{
    if (base->profile && !fitting_fit(request, &base->profile, request_room(request) / 2))
        return false;

    for (int cuts = 0; cuts < CUT_LIMIT; cuts++) {
        int error = try_writing(request, query, current, base);

        if (error != -EFBIG)
            return !error;
        if (!request_must_cut(request) || !request_is_wanted(request))
            return false;
        cut_sides(request->feed, current, base);
    }
    return exchange_say(request->exchange, HTTP_BAD_REQUEST,
                        "format: the profile is too large to write as %s; narrow the query",
                        query->format->name);
}
