// The text and Markdown forms say the same things, and differ in how they mark and lay them out.
#include "converters/diff/output.h"

#include "converters/report/units.h"
#include "converters/summary/groups.h"
#include "converters/summary/naming.h"
#include "converters/util/text.h"

#include <stdarg.h>

enum {
    // Regressions are shown wherever they rank.
    SHOWN_CHANGES = 15,
    SHOWN_CAUSES = 10,
};

enum level {
    HEADING,
    PARAGRAPH,
    ITEM,
    DETAIL,
};

struct prose {
    // One of the two is set.
    struct tp_page *page;
    struct tp_buffer *markdown;
    struct tp_buffer line;
};

TP_PRINTF(2) static void say(struct prose *prose, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    tp_buffer_text(&prose->line, text);
}

// In Markdown the user's text is a code span, within which nothing is markup, a link or a mention.
static void quote(struct prose *prose, const char *text)
{
    if (!prose->markdown) {
        tp_buffer_text(&prose->line, text);
        return;
    }
    char *plain = tp_terminal_text(text[0] ? text : " ");
    size_t fence = 1;
    for (const char *at = plain; (at = strchr(at, '`')); at += strspn(at, "`"))
        fence = TP_MAX(fence, strspn(at, "`") + 1);
    for (int closing = 0; closing < 2; closing++) {
        for (size_t i = 0; i < fence; i++)
            tp_buffer_char(&prose->line, '`');
        if (!closing)
            tp_buffer_printf(&prose->line, fence > 1 ? " %s " : "%s", plain);
    }
    free(plain);
}

static void quote_kernel(struct prose *prose, const char *name)
{
    char *shortened = tp_page_kernel_name(prose->page, name);
    quote(prose, shortened);
    free(shortened);
}

static void end_line(struct prose *prose, enum level level, bool alert)
{
    static const char *const marks[] = {"### ", "\n", "- ", "  - "};
    const char *text = tp_buffer_string(&prose->line);
    if (prose->markdown) {
        tp_buffer_printf(prose->markdown, "%s%s\n", marks[level], text);
    } else {
        if (level == ITEM)
            tp_page_blank(prose->page);
        enum tp_style style = level == HEADING || level == ITEM ? TP_STYLE_HEADING : TP_STYLE_PLAIN;
        tp_page_line(prose->page, alert ? TP_STYLE_ALERT : style, "%s%s", level == DETAIL ? "  " : "", text);
    }
    prose->line.size = 0;
}

static void say_verdict(struct prose *prose, const struct tp_diff *diff)
{
    const struct tp_comparison *comparison = &diff->comparison;
    if (comparison->refusal) {
        say(prose, "Cannot compare ");
        quote(prose, diff->workload->name);
        say(prose, ": ");
        quote(prose, comparison->refusal);
    } else if (!diff->baseline.count) {
        say(prose, "No baseline yet: the history has no earlier sound run of ");
        quote(prose, diff->workload->name);
    } else {
        say(prose, "%s above %g%% in ",
            comparison->verdict == TP_VERDICT_PASS ? "No regression" : "Regression",
            100 * comparison->threshold);
        quote(prose, diff->workload->name);
    }
    end_line(prose, HEADING, comparison->verdict != TP_VERDICT_PASS);
}

static void say_run(struct prose *prose, const struct tp_workload_run *run,
                    const struct tp_workload_run *other)
{
    const char *name = tp_base_name(run->path);
    quote(prose, name[0] && strcmp(name, tp_base_name(other->path)) != 0 ? name : run->path);
    if (run->commit[0]) {
        say(prose, " (commit ");
        quote(prose, run->commit);
        say(prose, ")");
    }
}

static void say_total(struct prose *prose, const struct tp_diff *diff)
{
    const struct tp_workload *workload = diff->workload;
    const struct tp_workload_run *run = &workload->runs[workload->run_count - 1];
    const struct tp_change *total = &diff->comparison.total;
    const struct tp_workload_run *base = &workload->runs[diff->baseline.indices[diff->baseline.count - 1]];
    say_run(prose, run, base);
    say(prose, diff->baseline.count > 1 ? " against the median of %zu runs up to " : " against ",
        diff->baseline.count);
    say_run(prose, base, run);
    end_line(prose, PARAGRAPH, false);
    say(prose, "GPU time%s%s: %s -> %s (%+.1f%%, noise %.1f%%)", run->has_work ? " per unit of work" : "",
        workload->phases & TP_IN_WARM_UP ? "" : " after warm-up",
        tp_duration_figure(total->before.time_ns).text, tp_duration_figure(total->after.time_ns).text,
        100 * total->relative, 100 * total->noise);
    end_line(prose, PARAGRAPH, total->regression);
    if (workload->phases & TP_IN_WARM_UP) {
        say(prose, "Warm-up is included, as next to nothing ran after the last compilation. Autotuning is "
                   "left out.");
        end_line(prose, PARAGRAPH, false);
    }
    if (total->count_changed && !run->has_work) {
        say(prose, "If the runs did different amounts of work, say so with TPAGENT_LABELS=work=N.");
        end_line(prose, PARAGRAPH, false);
    }
}

static double per_run_ns(const struct tp_kernel_figures *figures)
{
    return figures->time_ns / figures->count;
}

static void say_how(struct prose *prose, const struct tp_change *change)
{
    if (change->per_run_changed) {
        say(prose, "%s per run: %s -> %s (%s)", change->per_run_effect_ns > 0 ? "slower" : "faster",
            tp_duration_figure(per_run_ns(&change->before)).text,
            tp_duration_figure(per_run_ns(&change->after)).text,
            tp_change_figure(change->per_run_effect_ns).text);
        end_line(prose, DETAIL, false);
    }
    if (change->count_changed) {
        say(prose, "run %s often: %.6g -> %.6g times (%s)", change->count_effect_ns > 0 ? "more" : "less",
            change->before.count, change->after.count, tp_change_figure(change->count_effect_ns).text);
        end_line(prose, DETAIL, false);
    }
    for (size_t i = 0; i < TP_MIN(change->causes.count, (size_t)SHOWN_CAUSES); i++) {
        const struct tp_cause *cause = &change->causes.items[i];
        quote(prose, cause->what);
        say(prose, ": ");
        quote(prose, cause->before);
        say(prose, " -> ");
        quote(prose, cause->after);
        end_line(prose, DETAIL, false);
    }
    if (change->causes.count > SHOWN_CAUSES)
        say(prose, "and %zu more differences, which --json lists", change->causes.count - SHOWN_CAUSES);
    else if (!change->causes.count)
        say(prose, "nothing %srecorded differs", change->count_changed ? "else " : "");
    if (prose->line.size)
        end_line(prose, DETAIL, false);
}

static void say_line(struct prose *prose, const struct tp_call *call)
{
    char *line = tp_call_text(call, false);
    say(prose, "launched at ");
    quote(prose, line);
    if (call->source[0]) {
        say(prose, ": ");
        quote(prose, call->source);
    }
    end_line(prose, DETAIL, false);
    free(line);
}

static void say_change(struct prose *prose, const struct tp_diff *diff, const struct tp_change *change)
{
    bool in_both = change->before.name && change->after.name;
    const struct tp_kernel_figures *figures = change->after.name ? &change->after : &change->before;
    quote_kernel(prose, figures->name);
    say(prose, ": %s", tp_change_figure(change->effect_ns).text);
    if (in_both)
        say(prose, " (%+.1f%%, noise %.1f%%)", 100 * change->relative, 100 * change->noise);
    else
        say(prose, " (%s, %.6g x %s)", change->after.name ? "new" : "vanished", figures->count,
            tp_duration_figure(per_run_ns(figures)).text);
    if (change->regression)
        say(prose, prose->markdown ? ", **regression**" : ", regression");
    if (diff->workload->tracks[change->track].communication)
        say(prose, ", not judged: communication is mostly waiting");
    end_line(prose, ITEM, change->regression);
    if (in_both)
        say_how(prose, change);
    if (in_both && change->before.name != change->after.name) {
        say(prose, "was called ");
        quote_kernel(prose, change->before.name);
        end_line(prose, DETAIL, false);
    }
    if (change->line)
        say_line(prose, change->line);
}

static void say_all(struct prose *prose, const struct tp_diff *diff)
{
    const struct tp_comparison *comparison = &diff->comparison;
    say_verdict(prose, diff);
    // A run that failed may have no kernels, and then all the others would be listed as vanished.
    if (diff->baseline.count && comparison->total.before.count > 0 && comparison->total.after.count > 0) {
        say_total(prose, diff);
        if (prose->markdown && comparison->change_count)
            tp_buffer_char(prose->markdown, '\n');
        size_t hidden = 0;
        for (size_t i = 0; i < comparison->change_count; i++) {
            if (i < SHOWN_CHANGES || comparison->changes[i].regression)
                say_change(prose, diff, &comparison->changes[i]);
            else
                hidden++;
        }
        if (prose->page)
            tp_page_blank(prose->page);
        if (hidden)
            say(prose, "--json lists %zu smaller change%s. ", hidden, tp_plural(hidden));
        if (comparison->change_count)
            say(prose, "%zu other kernel%s did not change beyond noise.", comparison->unchanged_count,
                tp_plural(comparison->unchanged_count));
        else
            say(prose, "No kernel changed beyond noise.");
        end_line(prose, PARAGRAPH, false);
    }
    tp_buffer_free(&prose->line);
}

void tp_diff_text(const struct tp_diff *diff, struct tp_page *page)
{
    say_all(&(struct prose){.page = page}, diff);
}

void tp_diff_markdown(const struct tp_diff *diff, struct tp_buffer *out)
{
    say_all(&(struct prose){.markdown = out}, diff);
}
