/* Self-contained pages: the template, with its styles, its scripts and any profile put in. */
#include "lib/format/page/page.h"

#include "lib/base/embed.h"
#include "lib/base/text.h"

#define ASSET(file) EMBED_FILE("lib/format/page/assets/" file)

// clang-format off
EMBED_TEXT(page_template, ASSET("page.html"));
EMBED_TEXT(page_style, ASSET("theme.css") ASSET("page.css"));
EMBED_TEXT(page_script,
           ASSET("dom.js") ASSET("words.js") ASSET("address.js") ASSET("decode.js")
           ASSET("causes.js") ASSET("samples.js") ASSET("tree.js") ASSET("colours.js")
           ASSET("graph.js") ASSET("tooltip.js") ASSET("table.js") ASSET("banner.js")
           ASSET("viewer.js") ASSET("controls.js"));
EMBED_TEXT(saved_script, ASSET("saved.js"));
EMBED_TEXT(view_header, ASSET("view.html"));
EMBED_TEXT(view_style, ASSET("view.css"));
EMBED_TEXT(view_script, ASSET("timeline.js") ASSET("query.js") ASSET("view.js"));
// clang-format on

/* With no report, it is the browser view, which may ask the server that it came from. */
static void fill_slot(const char *slot, const struct report *report, struct buffer *output)
{
    if (text_starts_with(slot, "{{style}}"))
        buffer_format(output, "%s%s", page_style, report ? "" : view_style);
    else if (text_starts_with(slot, "{{script}}"))
        buffer_format(output, "%s%s", page_script, report ? saved_script : view_script);
    else if (text_starts_with(slot, "{{connect}}"))
        buffer_append_text(output, report ? "'none'" : "'self'");
    else if (text_starts_with(slot, "{{view}}"))
        buffer_append_text(output, report ? "" : view_header);
    else if (report)
        page_write_data(report, output);
}

void format_write_html(const struct report *report, struct buffer *output)
{
    const char *rest = page_template;

    for (const char *slot; (slot = strstr(rest, "{{"));) {
        buffer_append(output, rest, (size_t)(slot - rest));
        fill_slot(slot, report, output);
        rest = strstr(slot, "}}") + 2;
    }
    buffer_append_text(output, rest);
}

void page_write_view(struct buffer *output)
{
    format_write_html(NULL, output);
}
