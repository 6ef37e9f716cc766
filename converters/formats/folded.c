// Folded stacks, as flamegraph.pl and speedscope read them: "OUTER;INNER;KERNEL NANOSECONDS" on each line.
#include "converters/formats/format.h"
#include "converters/formats/stacks/samples.h"
#include "converters/util/output.h"
#include "converters/util/text.h"

// A semicolon would split the frame, and a last word of digits would be read as a second count.
static void write_name(struct tp_buffer *out, const char *name)
{
    char *text = tp_terminal_text(name);
    for (char *at = text; (at = strchr(at, ';'));)
        *at = ',';
    char *blank = strrchr(text, ' ');
    if (blank && blank[1 + strspn(blank + 1, "0123456789.")] == '\0')
        *blank = '_';
    tp_buffer_text(out, text);
    free(text);
}

static void write_frames(struct tp_buffer *out, const struct tp_call *call)
{
    if (call->caller) {
        write_frames(out, call->caller);
        tp_buffer_char(out, ';');
    }
    write_name(out, call->function[0] ? call->function : "?");
    if (!call->file[0])
        return;
    tp_buffer_text(out, " (");
    write_name(out, tp_base_name(call->file));
    if (call->line)
        tp_buffer_printf(out, ":%u", call->line);
    tp_buffer_char(out, ')');
}

struct folder {
    struct tp_buffer *out;
    bool estimated;
};

static void write_sample(void *context, const struct tp_stack_sample *sample)
{
    const struct folder *folder = context;
    write_frames(folder->out, sample->stack);
    tp_buffer_char(folder->out, ' ');
    tp_buffer_uint(folder->out, folder->estimated ? tp_sample_estimate_ns(sample) : sample->time_ns);
    tp_buffer_char(folder->out, '\n');
}

static int export_folded(struct tp_trace *trace, const struct tp_export_options *options)
{
    struct tp_output *output = tp_output_open(options->output, options->gzip ? TP_OUTPUT_GZIP : 0);
    if (!output)
        return TP_EXIT_FAILED;
    struct folder folder = {tp_output_buffer(output), tp_trace_has_budget(trace)};
    tp_collect_stack_samples(trace, false, write_sample, &folder);
    if (folder.estimated)
        tp_note("the trace was recorded in windows, so these times are estimates for the whole run");
    return tp_output_commit(output) ? TP_EXIT_OK : TP_EXIT_FAILED;
}

const struct tp_format tp_format_folded = {export_folded};
