// Folded stacks, as flamegraph.pl and speedscope read them: "OUTER;INNER;KERNEL NANOSECONDS" on each line.
#include "converters/formats/stacks/samples.h"
#include "converters/knowledge/owners.h"

// A semicolon would split the frame, and a last word of digits would be read as a second count.
static void write_name(struct tp_buffer *out, const char *name)
{
    TP_FREED char *text = tp_terminal_text(name);
    for (char *at = text; (at = strchr(at, ';'));)
        *at = ',';
    char *blank = strrchr(text, ' ');
    if (blank && blank[1 + strspn(blank + 1, "0123456789.")] == '\0')
        *blank = '_';
    tp_buffer_text(out, text);
}

static void write_frames(struct tp_buffer *out, const struct tp_call *call)
{
    if (call->caller) {
        write_frames(out, call->caller);
        tp_buffer_char(out, ';');
    }
    call = tp_shown_call(call);
    write_name(out, call->function[0] ? call->function : "?");
    if (!call->file[0])
        return;
    tp_buffer_text(out, " (");
    write_name(out, tp_base_name(call->file));
    if (call->line)
        tp_buffer_printf(out, ":%u", call->line);
    tp_buffer_char(out, ')');
}

static void write_sample(struct tp_sample_writer *writer, const struct tp_row *row)
{
    write_frames(writer->out, row->key.stack);
    tp_buffer_char(writer->out, ' ');
    tp_buffer_uint(writer->out, writer->estimated ? tp_whole(row->sum.ns) : row->stats.total_ns);
    tp_buffer_char(writer->out, '\n');
}

static void write_folded(const struct tp_export *request)
{
    struct tp_sample_writer writer = {.write = write_sample,
                                      .out = tp_output_buffer(request->file),
                                      .estimated = tp_trace_has_windows(request->trace)};
    tp_write_stack_samples(request->trace, &writer);
    if (writer.estimated)
        tp_note("the trace was recorded in windows, so these times are estimates for the whole run");
}

const struct tp_format tp_format_folded = {.write = write_folded};
