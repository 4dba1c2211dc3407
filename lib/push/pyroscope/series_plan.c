#include "lib/push/pyroscope/series_plan.h"

#include <ctype.h>
#include <jansson.h>

#include "lib/base/buffer.h"
#include "lib/base/text.h"

static struct series_label *find_name(const struct series_plan *plan, const char *name)
{
    vector_for_each(&plan->labels, label) {
        if (strcmp(label->name, name) == 0)
            return label;
    }
    return NULL;
}

static bool is_taken(const struct series_plan *plan, const char *name)
{
    /* The last three stay on a sample, as the ids of a trace. */
    static const char *const reserved[] = {"service_name", "span_id", "profile_id", "trace_id"};

    for (size_t i = 0; i < ARRAY_SIZE(reserved); i++) {
        if (strcmp(name, reserved[i]) == 0)
            return true;
    }
    return find_name(plan, name) != NULL;
}

static void free_label(struct series_label *label)
{
    free(label->key);
    free(label->name);
    free(label->value);
}

void series_plan_add(struct series_plan *plan, const char *key, const char *value)
{
    AUTO_FREE char *legal = memory_copy_string(key);
    struct series_label *host = strcmp(key, "host") == 0 ? find_name(plan, key) : NULL;

    if (host) {
        free_label(host);
        vector_remove(&plan->labels, (size_t)(host - plan->labels.items), 1);
    }

    for (char *letter = legal; *letter; letter++)
        *letter = isalnum((unsigned char)*letter) ? *letter : '_';

    struct series_label label = {memory_copy_string(key), memory_copy_string(legal),
                                 value ? memory_copy_string(value) : NULL};
    for (unsigned number = 2; is_taken(plan, label.name); number++) {
        free(label.name);
        label.name = memory_format("%s_%u", legal, number);
    }

    if (label.value)
        text_make_utf8(label.value);
    vector_push(&plan->labels, label);
}

void series_plan_deinit(struct series_plan *plan)
{
    vector_for_each(&plan->labels, label)
        free_label(label);
    vector_deinit(&plan->labels);
}

/* A selector quotes its strings as Go does, which reads all that JSON writes. */
char *series_plan_format_selector(const struct series_plan *plan)
{
    AUTO_BUFFER struct buffer matchers = {0};

    vector_for_each(&plan->labels, label) {
        json_auto_t *value = json_string(label->value);
        AUTO_FREE char *quoted = json_dumps(value, JSON_ENCODE_ANY);

        if (quoted)
            buffer_format(&matchers, "%s%s=%s", matchers.count > 0 ? "," : "", label->name, quoted);
    }
    return memory_format("{%s}", buffer_text(&matchers));
}

char *series_plan_format(const struct series_plan *plan)
{
    json_t *labels = json_array();

    vector_for_each(&plan->labels, label)
        json_array_append_new(labels,
                              json_pack("{ss ss*}", "key", label->key, "value", label->value));

    json_auto_t *root = json_pack("{so sb sb sI}", "labels", labels, "wall", plan->sends_wall,
                                  "by_type", plan->is_by_type, "services",
                                  (json_int_t)(plan->service_limit ?: SERIES_SERVICE_LIMIT));
    return json_dumps(root, JSON_COMPACT);
}

int series_plan_parse(struct series_plan *plan, const char *text)
{
    json_auto_t *root = json_loads(text, 0, NULL);
    json_t *labels;
    int sends_wall;
    int is_by_type = false;
    int services;

    if (json_unpack(root, "{so sb s?b si}", "labels", &labels, "wall", &sends_wall, "by_type",
                    &is_by_type, "services", &services) ||
        !json_is_array(labels) || services < 1)
        return -EBADMSG;

    for (size_t i = 0; i < json_array_size(labels); i++) {
        const char *key;
        const char *value = NULL;

        if (json_unpack(json_array_get(labels, i), "{ss s?s}", "key", &key, "value", &value)) {
            series_plan_deinit(plan);
            return -EBADMSG;
        }
        series_plan_add(plan, key, value);
    }

    plan->sends_wall = sends_wall;
    plan->is_by_type = is_by_type;
    plan->service_limit = (size_t)services;
    return 0;
}
