#include "converters/dashboard/page.h"

#include "converters/util/memory.h"

extern const unsigned char tp_embedded_template[], tp_embedded_style[], tp_embedded_dom[],
    tp_embedded_format[], tp_embedded_route[], tp_embedded_table[], tp_embedded_chart[], tp_embedded_ledger[],
    tp_embedded_changes[], tp_embedded_overview[], tp_embedded_flame[], tp_embedded_ranks[],
    tp_embedded_workload[], tp_embedded_kernel[], tp_embedded_search[], tp_embedded_app[];

// app.js runs the others, so it comes last.
static const unsigned char *const scripts[] = {
    tp_embedded_dom,      tp_embedded_format,  tp_embedded_route,    tp_embedded_table, tp_embedded_chart,
    tp_embedded_ledger,   tp_embedded_changes, tp_embedded_overview, tp_embedded_flame, tp_embedded_ranks,
    tp_embedded_workload, tp_embedded_kernel,  tp_embedded_search,   tp_embedded_app,
};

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

void tp_write_page(struct tp_buffer *out, const char *json)
{
    const char *rest = copy_until(out, (const char *)tp_embedded_template, "@STYLE@");
    tp_buffer_text(out, (const char *)tp_embedded_style);
    rest = copy_until(out, rest, "@DATA@");
    write_inert_json(out, json);
    rest = copy_until(out, rest, "@SCRIPT@");
    for (size_t i = 0; i < TP_COUNT(scripts); i++)
        tp_buffer_text(out, (const char *)scripts[i]);
    tp_buffer_text(out, rest);
}
