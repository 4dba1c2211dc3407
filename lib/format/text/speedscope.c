/* speedscope's JSON: one sampled profile, and for a difference, a second for its base. */
#include "lib/format/text/speedscope.h"

#include "lib/base/version.h"
#include "lib/format/common/amount.h"
#include "lib/format/encoding/json.h"
#include "lib/format/tree/call_tree.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

static void write_frames(const struct profile *profile, const struct call_tree *tree,
                         struct buffer *output)
{
    json_t *frames = json_array();

    profile_for_each(&tree->functions, function) {
        const char *file = function->module ? profile_string(profile, function->module) : NULL;

        json_array_append_new(
            frames,
            json_pack("{ss ss*}", "name", profile_string(profile, function->name), "file", file));
    }
    json_append(output, json_pack("{s{so}}", "shared", "frames", frames), JSON_EMBED);
}

static void write_profile(const struct report *report, const struct comparison *comparison,
                          const struct call_tree *tree, bool is_base, struct buffer *output)
{
    const char *unit = comparison->unit;
    bool is_known = amount_is_time(unit) || strcmp(unit, PROFILE_UNIT_BYTES) == 0;
    AUTO_VECTOR VECTOR(size_t) length_at_depth = {0};
    AUTO_BUFFER struct buffer path = {0};
    AUTO_BUFFER struct buffer weights = {0};
    AUTO_BUFFER struct buffer name = {0};
    uint64_t seen = 0;
    uint64_t sum = 0;

    buffer_append_text(output, "{\"samples\":[");
    vector_push(&length_at_depth, 0);
    vector_for_each(&tree->nodes, node) {
        uint64_t value =
            is_base ? comparison_scale_base(comparison, node->base_value, &seen) : node->self_value;

        path.count = length_at_depth.items[node->depth];
        buffer_format(&path, "%s%u", node->depth ? "," : "", node->function - 1);
        length_at_depth.count = node->depth + 1;
        vector_push(&length_at_depth, path.count);
        if (value == 0)
            continue;
        if (!comparison_drain(comparison))
            break;

        buffer_format(output, "%s[%s]", sum ? "," : "", buffer_text(&path));
        buffer_format(&weights, "%s%s", sum ? "," : "", amount_format_exactly(value, unit).text);
        sum += value;
    }
    buffer_format(output, "],\"weights\":[%s],\"startValue\":0,\"endValue\":%s,",
                  buffer_text(&weights), amount_format_exactly(sum, unit).text);

    struct report side = is_base ? report_of_base(report) : *report;
    side.base = NULL;
    buffer_append_text(&name, is_base ? "base: " : "");
    report_describe(&side, &(struct comparison){.total = is_base ? comparison->base_total : sum},
                    "", &name);
    if (is_base)
        report_describe_scaling(report, comparison, &name);
    else
        name.count--;
    for (char *end = buffer_text(&name); (end = strchr(end, '\n'));)
        *end = ' ';
    json_append(output,
                json_pack("{ss so ss}", "type", "sampled", "name", json_text(buffer_text(&name)),
                          "unit", is_known ? unit : "none"),
                JSON_EMBED);
    vector_push(output, '}');
}

void format_write_speedscope(const struct report *report, struct buffer *output)
{
    AUTO_COMPARISON struct comparison comparison;
    AUTO_CALL_TREE struct call_tree tree;

    comparison_init(&comparison, report, false);
    call_tree_init(&tree, &comparison);

    vector_push(output, '{');
    json_append(output,
                json_pack("{ss ss so}", "$schema", SCHEMA, "exporter", "smolder@" SMOLDER_VERSION,
                          "name", json_text(report->title ? report->title : comparison.type)),
                JSON_EMBED);
    vector_push(output, ',');
    write_frames(comparison.profile, &tree, output);

    buffer_append_text(output, ",\"profiles\":[");
    write_profile(report, &comparison, &tree, false, output);
    if (report->base) {
        vector_push(output, ',');
        write_profile(report, &comparison, &tree, true, output);
    }
    buffer_append_text(output, "]}\n");
}
