/* A flame graph as a picture with tooltips and no script, for documents and tickets. */
#include "lib/format/page/svg.h"

#include <math.h>

#include "lib/base/text.h"
#include "lib/base/utf8.h"
#include "lib/format/common/amount.h"
#include "lib/format/page/hues.h"
#include "lib/format/tree/call_tree.h"
#include "lib/profile/waits/restack.h"

#define WIDTH 1200
#define MARGIN 10
#define ROW_HEIGHT 18
#define LETTER_WIDTH 6.7
#define NARROWEST_BOX 0.1
#define CAPTION_LETTERS 175

/* The page's colours in its light theme. A managed frame has the hue of its runtime. */
static const struct {
    double hue;
    double spread;
    int saturation;
} palette[] = {
    [FRAME_NATIVE] = {16, 20, 88},      [FRAME_KERNEL] = {345, 14, 62},
    [FRAME_JIT] = {52, 12, 62},         [FRAME_MANAGED] = {0, 11, 76},
    [FRAME_GPU] = {124, 26, 46},        [FRAME_MARKER] = {220, 0, 8},
    [CALL_TREE_PROCESS] = {220, 0, 14},
};

struct box {
    const char *name;
    uint32_t kind;
    uint32_t depth;
    double x;
    double width;
    double value;
    double base_value;
    /* As in struct call_function. */
    uint32_t runtime;
    /* NULL unless it lies under the marker of a cause. */
    const struct cause_colour *cause;
};

struct box_list {
    VECTOR_FIELDS(struct box);
};

/* Appends at most `letters` characters, the last of them an ellipsis if there were more. */
static void append_xml(struct buffer *output, const char *text, size_t letters)
{
    AUTO_BUFFER struct buffer clean = {0};

    buffer_append_printable(&clean, text);
    for (const char *next = buffer_text(&clean); *next; next++) {
        bool is_start = !utf8_is_continuation((uint8_t)*next);

        if (is_start && --letters == 0 && next[1]) {
            buffer_append_text(output, "…");
            return;
        }

        /* XML has no U+FFFE or U+FFFF, not even as references. */
        if (strncmp(next, "\xef\xbf", 2) == 0 && (next[2] & 0xfe) == 0xbe) {
            vector_push(output, '?');
            next += 2;
        } else if (strchr("<>&", *next)) {
            buffer_format(output, "&#%d;", *next);
        } else {
            vector_push(output, *next);
        }
    }
}

/* Not every program that shows SVG knows hsl(). */
static void append_colour(struct buffer *output, double hue, double saturation, double lightness)
{
    double chroma = saturation * (lightness < 0.5 ? lightness : 1 - lightness);

    vector_push(output, '#');
    for (int channel = 12; channel > 0; channel -= 4) {
        double sector = channel + hue / 30;

        sector -= 12 * (int)(sector / 12);
        double slope = MINIMUM(sector - 3, 9 - sector);
        double level = slope < -1 ? -1 : MINIMUM(slope, 1.0);
        buffer_format(output, "%02x", (unsigned)(255 * (lightness - chroma * level) + 0.5));
    }
}

static void append_fill(struct buffer *output, const struct box *box, bool is_difference)
{
    double shade = hash_bytes(box->name, strlen(box->name)) % 101 / 100.0;
    double change = (box->value - box->base_value) / MAXIMUM(box->value, box->base_value);
    double hue = box->kind == FRAME_MANAGED
                     ? hue_of_runtime(box->runtime ? &runtime_terms[box->runtime - 1] : NULL)
                     : palette[box->kind].hue;

    if (is_difference)
        append_colour(output, change > 0 ? 6 : 212, MINIMUM(4 * fabs(change), 0.85),
                      0.88 - 0.22 * fabs(change));
    else if (box->cause)
        append_colour(output, box->cause->hue, box->cause->saturation / 100.0,
                      (box->kind == FRAME_KERNEL ? 0.84 : 0.72) + 0.06 * shade);
    else
        append_colour(output, hue + palette[box->kind].spread * shade,
                      palette[box->kind].saturation / 100.0, 0.73 + 0.06 * shade);
}

/* For a marker such as "[lock]". */
static const struct cause_colour *find_cause(const char *marker)
{
    for (size_t i = 0; *marker == '[' && i < ARRAY_SIZE(cause_colours); i++) {
        const char *name = cause_colours[i].name;

        if (text_starts_with(marker + 1, name) && strcmp(marker + 1 + strlen(name), "]") == 0)
            return &cause_colours[i];
    }
    return NULL;
}

/* The boxes are depth first, and a cause's marker comes directly under its process. */
static void colour_by_cause(struct box_list *boxes)
{
    const struct box *marker = NULL;

    vector_for_each(boxes, box) {
        if (!marker || box->depth <= marker->depth) {
            box->cause = box->kind == FRAME_MARKER ? find_cause(box->name) : NULL;
            marker = box->cause ? box : NULL;
        } else {
            box->cause = marker->cause;
        }
    }
}

/* A difference is as wide as both sides together, so that what was removed still has a box. */
static uint32_t lay_out(const struct comparison *comparison, struct box_list *boxes)
{
    AUTO_CALL_TREE struct call_tree tree;
    call_tree_init(&tree, comparison);

    AUTO_FREE uint64_t *values = call_tree_add_up(&tree, false);
    AUTO_FREE uint64_t *base_values = call_tree_add_up(&tree, true);
    struct box all = {"all",
                      CALL_TREE_PROCESS,
                      0,
                      MARGIN,
                      WIDTH - 2 * MARGIN,
                      (double)comparison->total,
                      (double)comparison->base_total * comparison->base_scale};
    uint32_t deepest = 0;
    double x = MARGIN;

    if (all.value + all.base_value == 0)
        return 0;

    double scale = all.width / (all.value + all.base_value);
    vector_push(boxes, all);
    for (size_t i = 0; i < tree.nodes.count; i++) {
        const struct call_node *node = &tree.nodes.items[i];
        const struct call_function *function = &tree.functions.items[node->function];
        struct box box = {profile_string(comparison->profile, function->name),
                          function->kind,
                          node->depth + 1,
                          x,
                          0,
                          (double)values[i],
                          (double)base_values[i] * comparison->base_scale,
                          function->runtime};

        x += ((double)node->self_value + (double)node->base_value * comparison->base_scale) * scale;
        box.width = (box.value + box.base_value) * scale;
        if (box.width >= NARROWEST_BOX) {
            vector_push(boxes, box);
            deepest = MAXIMUM(deepest, box.depth);
        }
    }
    return deepest + 1;
}

static void write_box(const struct comparison *comparison, const struct box *box, uint32_t top,
                      struct buffer *output)
{
    uint32_t y = top + box->depth * ROW_HEIGHT;
    size_t letters = (size_t)(MAXIMUM(box->width - 6, 0.0) / LETTER_WIDTH);

    buffer_append_text(output, "<g><title>");
    append_xml(output, box->name, SIZE_MAX);
    buffer_format(output, " (%s, %.2f%%", amount_format(box->value, comparison->unit).text,
                  box->value ? 100 * box->value / (double)comparison->total : 0);
    if (comparison->base_stream)
        buffer_format(output, "; base %s", amount_format(box->base_value, comparison->unit).text);

    buffer_format(output, ")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"",
                  box->x, y, box->width > 3 ? box->width - 1 : box->width, ROW_HEIGHT - 1);
    append_fill(output, box, comparison->base_stream);
    buffer_append_text(output, "\"/>");

    if (letters >= 3) {
        buffer_format(output, "<text x=\"%.1f\" y=\"%u\">", box->x + 3, y + ROW_HEIGHT - 5);
        append_xml(output, box->name, letters);
        buffer_append_text(output, "</text>");
    }
    buffer_append_text(output, "</g>\n");
}

/* Returns where the graph may begin. */
static uint32_t write_caption(const struct report *report, const struct comparison *comparison,
                              struct buffer *output)
{
    AUTO_BUFFER struct buffer lines = {0};
    uint32_t y = MARGIN + ROW_HEIGHT;

    buffer_format(output, "<text x=\"%d\" y=\"%u\" font-size=\"16\" font-weight=\"bold\">", MARGIN,
                  y);
    append_xml(output, report->title ? report->title : comparison->type, CAPTION_LETTERS * 2 / 3);
    buffer_append_text(output, "</text>\n");

    report_describe(report, comparison, "", &lines);
    if (report->base)
        buffer_append_text(&lines,
                           "red grew and blue shrank; each width is the sum of base and new\n");

    for (char *rest = buffer_text(&lines), *line; *(line = strsep(&rest, "\n"));) {
        y += ROW_HEIGHT;
        buffer_format(output, "<text x=\"%d\" y=\"%u\" fill=\"#57606a\">", MARGIN, y);
        append_xml(output, line, CAPTION_LETTERS);
        buffer_append_text(output, "</text>\n");
    }
    return y + MARGIN;
}

void format_write_svg(const struct report *report, struct buffer *output)
{
    AUTO_COMPARISON struct comparison comparison;
    AUTO_VECTOR struct box_list boxes = {0};
    AUTO_BUFFER struct buffer caption = {0};

    comparison_init(&comparison, report, true);
    uint32_t top = write_caption(report, &comparison, &caption);
    bool has_causes = comparison_has_causes(&comparison);
    if (has_causes)
        comparison_replace_profile(&comparison, profile_under_causes(comparison.profile));

    uint32_t height = top + lay_out(&comparison, &boxes) * ROW_HEIGHT + MARGIN;
    if (has_causes)
        colour_by_cause(&boxes);

    buffer_format(
        output,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
        "viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"11\" fill=\"#1c1917\">\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s",
        WIDTH, height, WIDTH, height, buffer_text(&caption));
    vector_for_each(&boxes, box)
        write_box(&comparison, box, top, output);
    buffer_append_text(output, "</svg>\n");
}
