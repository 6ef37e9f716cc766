#include "converters/pages/shared/page.h"

extern const char tp_embedded_template[], tp_embedded_style[], tp_embedded_view_style[],
    tp_embedded_shared_scripts[], tp_embedded_dashboard_scripts[], tp_embedded_view_scripts[];

// Returns what follows the marker, which the template is known to have.
static const char *copy_until(struct tp_buffer *out, const char *template, const char *marker)
{
    const char *found = strstr(template, marker);
    tp_buffer_add(out, template, (size_t)(found - template));
    return found + strlen(marker);
}

// Inside a script element only "<" can end the text or begin a comment, and JSON has it only within strings.
static void write_inert_json(struct tp_buffer *out, const char *json)
{
    for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1) {
        tp_buffer_add(out, json, (size_t)(bracket - json));
        tp_buffer_text(out, "\\u003c");
    }
    tp_buffer_text(out, json);
}

void tp_write_page(struct tp_buffer *out, enum tp_web_page page, const char *json)
{
    const char *rest = copy_until(out, tp_embedded_template, "@STYLE@");
    tp_buffer_text(out, tp_embedded_style);
    tp_buffer_text(out, page == TP_WEB_VIEW ? tp_embedded_view_style : "");
    rest = copy_until(out, rest, "@DATA@");
    write_inert_json(out, json);
    rest = copy_until(out, rest, "@SCRIPT@");
    tp_buffer_text(out, tp_embedded_shared_scripts);
    tp_buffer_text(out, page == TP_WEB_VIEW ? tp_embedded_view_scripts : tp_embedded_dashboard_scripts);
    tp_buffer_text(out, rest);
}
