/* Folded stacks: "root;...;leaf VALUE", one a line. */
#include <inttypes.h>

#include "lib/format/call_tree.h"
#include "lib/format/format.h"

/* The format has no escapes, so a name must give up its separators to keep the stack's depth. */
static void append_name(struct buffer *line, const char *name)
{
    size_t start = line->count;

    buffer_append_printable(line, name);
    for (size_t i = start; i < line->count; i++) {
        if (line->items[i] == ';')
            line->items[i] = ':';
    }
}

void format_write_folded(const struct report *report, struct buffer *output)
{
    const struct profile *profile = report->profile;
    uint32_t stream = report->stream;
    AUTO_CALL_TREE struct call_tree tree;
    AUTO_BUFFER struct buffer line = {0};
    AUTO_VECTOR VECTOR(size_t) length_at_depth = {0};

    call_tree_init(&tree, profile, stream);
    vector_push(&length_at_depth, 0);

    vector_for_each(&tree.nodes, node) {
        line.count = length_at_depth.items[node->depth];
        if (node->depth > 0)
            vector_push(&line, ';');
        append_name(&line, profile_string(profile, tree.functions.items[node->function].name));

        length_at_depth.count = node->depth + 1;
        vector_push(&length_at_depth, line.count);

        if (node->self_value > 0) {
            buffer_append(output, line.items, line.count);
            buffer_format(output, " %" PRIu64 "\n", node->self_value);
        }
    }
}
