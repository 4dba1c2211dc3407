/* One self-contained page: the template, with the style, the script and the profile put in. */
#include <inttypes.h>
#include <jansson.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/format/call_tree.h"
#include "lib/format/format.h"
#include "lib/profile/summary.h"

#define EMBED_TEXT(name, path) \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED_TEXT(page_template, "lib/format/assets/flamegraph.html");
EMBED_TEXT(page_style, "lib/format/assets/flamegraph.css");
EMBED_TEXT(page_script, "lib/format/assets/flamegraph.js");

static const char *const kind_names[] = {
    [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel", [FRAME_JIT] = "jit",
    [FRAME_PYTHON] = "python", [FRAME_MARKER] = "marker", [CALL_TREE_PROCESS] = "process",
    [FRAME_GPU] = "gpu",
};

/* Within a script element, only '<' can start something that the HTML parser acts on. */
static int append_json(const char *text, size_t size, void *output)
{
    for (const char *bracket; (bracket = memchr(text, '<', size));) {
        buffer_append(output, text, (size_t)(bracket - text));
        buffer_append_text(output, "\\u003c");
        size -= (size_t)(bracket - text) + 1;
        text = bracket + 1;
    }
    buffer_append(output, text, size);
    return 0;
}

static json_t *describe(const struct profile *profile, uint32_t stream,
                        const struct call_tree *tree)
{
    struct profile_summary summary = {0};
    AUTO_BUFFER struct buffer quality = {0};
    json_t *functions = json_array();

    profile_summarize(profile, stream, &summary);
    profile_summary_describe(&summary, &quality);

    profile_for_each(&tree->functions, function) {
        json_array_append_new(functions, json_pack("[sss]", profile_string(profile, function->name),
                                                   profile_string(profile, function->module),
                                                   kind_names[function->kind]));
    }

    return json_pack("{ss ss sf ss so}", "type",
                     profile_string(profile, profile->streams.items[stream].type), "begin",
                     units_format_time(profile->begin).text, "duration",
                     (double)(profile->end - profile->begin), "quality", buffer_text(&quality),
                     "functions", functions);
}

static void write_data(const struct profile *profile, uint32_t stream, struct buffer *output)
{
    AUTO_CALL_TREE struct call_tree tree;
    call_tree_init(&tree, profile, stream);

    json_auto_t *description = describe(profile, stream ? stream : 1, &tree);
    vector_push(output, '{');
    json_dump_callback(description, append_json, output, JSON_COMPACT | JSON_EMBED);

    /* There may be millions of nodes, which is too many to make a JSON value of each number. */
    buffer_append_text(output, ",\"nodes\":[");
    vector_for_each(&tree.nodes, node) {
        buffer_format(output, "%s%u,%u,%" PRIu64, node == tree.nodes.items ? "" : ",", node->depth,
                      node->function - 1, node->self_value);
    }
    buffer_append_text(output, "]}");
}

void format_write_html(const struct report *report, struct buffer *output)
{
    const struct profile *profile = report->profile;
    uint32_t stream = report->stream;
    const char *rest = page_template;

    for (const char *slot; (slot = strstr(rest, "{{"));) {
        buffer_append(output, rest, (size_t)(slot - rest));
        if (text_starts_with(slot, "{{style}}"))
            buffer_append_text(output, page_style);
        else if (text_starts_with(slot, "{{script}}"))
            buffer_append_text(output, page_script);
        else
            write_data(profile, stream, output);
        rest = strstr(slot, "}}") + 2;
    }
    buffer_append_text(output, rest);
}
