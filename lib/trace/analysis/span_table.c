#include "lib/trace/analysis/span_table.h"

#include "lib/base/log.h"
#include "lib/trace/wording.h"

/* So that a small `top` does not sort at every span. */
#define SPARE_ROWS 1024
#define LISTED_ARGUMENT_LIMIT 32

/* What has been seen of a field that the query names. */
struct sighting {
    bool is_seen;
    bool is_text;
};

struct gatherer {
    struct trace_walk walk;
    struct span_table *table;
    const struct span_query *query;
    struct buffer name;
    size_t bytes;
    /* For each filter, and last for the order. */
    struct sighting *sightings;
    /* Of the first few arguments, for a message. */
    struct string_table argument_names;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct gatherer *gatherer = context;
    const struct span_query *query = gatherer->query;
    const struct span_row *left_row = *(struct span_row *const *)left;
    const struct span_row *right_row = *(struct span_row *const *)right;
    struct span_value left_value = span_value_of(left_row, &query->order, 0);
    struct span_value right_value = span_value_of(right_row, &query->order, 0);

    if (left_value.is_present != right_value.is_present)
        return left_value.is_present ? -1 : 1;

    int order = span_value_compare(left_value, right_value);
    if (order == 0)
        return COMPARE(left_row->serial, right_row->serial);
    return query->is_smallest_first ? order : -order;
}

static void sort_and_trim(struct gatherer *gatherer)
{
    struct span_table *table = gatherer->table;

    if (table->rows.count > 1)
        qsort_r(table->rows.items, table->rows.count, sizeof(void *), compare_rows, gatherer);
    while (gatherer->query->top && table->rows.count > gatherer->query->top) {
        struct span_row *row = table->rows.items[--table->rows.count];

        gatherer->bytes -= row->size;
        free(row);
    }
}

static struct span_row *copy_row(struct span_row row)
{
    const char **texts[] = {&row.name, &row.comm, &row.thread};

    row.size = sizeof(row) + row.arguments.left;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        row.size += strlen(*texts[i]) + 1;

    struct span_row *copy = memory_zeroed(1, row.size);
    char *next = (char *)(copy + 1);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        char *text = next;

        next = stpcpy(text, *texts[i]) + 1;
        *texts[i] = text;
    }
    if (row.arguments.left > 0)
        row.arguments.next = memcpy(next, row.arguments.next, row.arguments.left);
    *copy = row;
    return copy;
}

static struct span_value look_at(struct gatherer *gatherer, const struct span_row *row,
                                 const struct span_field *field, size_t place)
{
    struct span_value value = span_value_of(row, field, gatherer->table->header->origin);

    gatherer->sightings[place].is_seen |= value.is_present;
    gatherer->sightings[place].is_text |= value.text != NULL;
    return value;
}

static bool passes(struct gatherer *gatherer, const struct span_row *row)
{
    const struct span_query *query = gatherer->query;
    struct cursor arguments = row->arguments;
    struct trace_argument argument;
    bool has_passed = true;

    while (gatherer->argument_names.offsets.count <= LISTED_ARGUMENT_LIMIT &&
           trace_argument_next(&arguments, &argument))
        string_table_intern(&gatherer->argument_names, argument.name);

    look_at(gatherer, row, &query->order, query->filters.count);
    for (size_t i = 0; i < query->filters.count; i++) {
        const struct span_filter *filter = &query->filters.items[i];

        has_passed &= span_filter_accepts(filter, look_at(gatherer, row, &filter->field, i));
    }
    return has_passed;
}

static void keep(struct gatherer *gatherer, struct span_row row)
{
    struct span_table *table = gatherer->table;
    struct span_row *copy = copy_row(row);
    size_t top = gatherer->query->top;

    vector_push(&table->rows, copy);
    table->passed++;
    gatherer->bytes += copy->size;
    if (top && table->rows.count >= 2 * top + SPARE_ROWS)
        sort_and_trim(gatherer);
    if (gatherer->bytes > SPAN_TABLE_BYTE_LIMIT && !gatherer->walk.error)
        gatherer->walk.error =
            log_error(-E2BIG, "the spans take more than 1 GiB, which is the limit; select fewer "
                              "with --top, --filter, --from or --to");
}

static void visit_span(void *context, struct trace_span *span, struct trace_thread *thread)
{
    struct gatherer *gatherer = context;
    struct span_table *table = gatherer->table;
    struct trace_interval interval = span->interval;

    (void)thread;
    if (!trace_selects_thread(gatherer->query->selection, span->process->pid, span->tid) ||
        !trace_selection_clip(gatherer->query->selection, &interval))
        return;

    if (!span->is_finished && !gatherer->query->takes_unfinished) {
        table->unfinished_left_out++;
        return;
    }

    struct span_row row = {
        .interval = span->interval,
        .serial = span->serial,
        .pid = span->process->pid,
        .tid = span->tid,
        .probe = span->probe,
        .has_losses = span->has_losses,
        .is_finished = span->is_finished,
        .comm = span->process->name,
        .thread = span->thread_name,
        .arguments = cursor_over(span->arguments.items, span->arguments.count),
    };
    memcpy(row.spent, span->spent, sizeof(row.spent));
    row.name = trace_fill_name(table->header->probes.items[row.probe].name, row.arguments,
                               &gatherer->name);

    table->taken++;
    table->with_losses += span->has_losses;
    if (passes(gatherer, &row))
        keep(gatherer, row);
}

static int refuse_field(const struct gatherer *gatherer, const char *option,
                        const struct span_field *field)
{
    AUTO_BUFFER struct buffer names = {0};

    for (uint32_t i = 1; i < gatherer->argument_names.offsets.count; i++)
        buffer_format(&names, ", %s", string_table_get(&gatherer->argument_names, i));
    return log_error(-EINVAL,
                     "%s: no span has a value for '%.*s'; the fields are " SPAN_FIELD_NAMES "%s",
                     option, (int)field->length, field->name, buffer_text(&names));
}

/* Arguments are known only from the spans, so a mistake in a name shows only now. */
static int check_fields(const struct gatherer *gatherer)
{
    const struct span_query *query = gatherer->query;

    if (!gatherer->sightings[query->filters.count].is_seen)
        return refuse_field(gatherer, "--sort", &query->order);

    for (size_t i = 0; i < query->filters.count; i++) {
        const struct span_filter *filter = &query->filters.items[i];

        if (!gatherer->sightings[i].is_seen)
            return refuse_field(gatherer, "--filter", &filter->field);
        if (!gatherer->sightings[i].is_text && (!filter->is_number || filter->seeks_part))
            return log_error(-EINVAL, "--filter: '%.*s' is a number; compare it with an integer",
                             (int)filter->field.length, filter->field.name);
    }
    return 0;
}

int span_table_init(struct span_table *table, struct trace_reader *reader,
                    const struct span_query *query)
{
    AUTO_FREE struct sighting *sightings = NEW_ARRAY(struct sighting, query->filters.count + 1);
    struct gatherer gatherer = {.table = table, .query = query, .sightings = sightings};

    *table = (struct span_table){trace_reader_header(reader)};
    gatherer.walk = (struct trace_walk){reader, {&gatherer, .span_closed = visit_span}};
    string_table_init(&gatherer.argument_names);

    int error = trace_walk_run(&gatherer.walk);
    if (!error)
        error = trace_selection_check(query->selection, reader);
    if (!error && table->taken > 0)
        error = check_fields(&gatherer);
    if (!error)
        sort_and_trim(&gatherer);

    table->stray_ends = gatherer.walk.stray_ends;
    string_table_deinit(&gatherer.argument_names);
    vector_deinit(&gatherer.name);
    return error;
}

void span_table_deinit(struct span_table *table)
{
    vector_for_each(&table->rows, row)
        free(*row);
    vector_deinit(&table->rows);
}
