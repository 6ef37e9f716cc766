#include "converters/report/ledger_text.h"

#include "converters/findings/cause_text.h"
#include "converters/knowledge/naming.h"
#include "converters/report/job_report.h"
#include "converters/report/operator_totals.h"
#include "converters/util/units.h"

#include <math.h>

// Of the ledger's time. A smaller cost is no finding.
#define NOTABLE_SHARE 0.01
// A finding that is in fewer of the steps says so.
#define MOST_STEPS 0.9

static const char *const entry_titles[TP_ENTRIES] = {"compute", "communication", "copies", "idle"};

const char *tp_ledger_absence(const struct tp_report *report)
{
    const struct tp_step_profile *steps = &report->steps;
    if (report->filtered)
        return "No ledger: TPAGENT_KERNELS left kernels out, so the GPU's idle time is not known.";
    if (!steps->sought)
        return report->some_kernels ? "No ledger: --kernel and --nvtx leave out part of each step."
                                    : "No steps or ledger: the summary is older than they are.";
    if (steps->has_ledger)
        return NULL;
    return report->sampled || steps->has_steps ? "No ledger: no recorded window held a whole step."
                                               : "No ledger: nothing ran on a GPU.";
}

static void write_entries(const struct tp_step_profile *steps, struct tp_page *page)
{
    struct tp_buffer text = {0};
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        if (steps->ns[entry] > 0 || entry == TP_ENTRY_COMPUTE || entry == TP_ENTRY_IDLE)
            tp_buffer_printf(&text, "%s%s %s (%s)", text.size ? "   " : "", entry_titles[entry],
                             tp_duration_figure(steps->ns[entry]).text,
                             tp_share_figure(steps->ns[entry], tp_ledger_total_ns(steps)).text);
    tp_page_line(page, TP_STYLE_PLAIN, "  %s", tp_buffer_string(&text));
    tp_buffer_release(&text);
}

static void write_source(struct tp_buffer *text, const struct tp_step_coverage *found)
{
    static const char *const sources[TP_STEP_SOURCES] = {"nothing", "the repetition of launches",
                                                         "the repetition of graph replays",
                                                         "the optimizer's step", "the NVTX ranges "};
    tp_buffer_printf(text, "found by %s", sources[found->source]);
    if (found->opener)
        tp_buffer_printf(text, "'%s'", found->opener);
}

static void write_steps(const struct tp_step_profile *steps, bool with_entries, struct tp_page *page)
{
    const struct tp_step_coverage *found = &steps->leader->steps;
    tp_page_line(page, TP_STYLE_HEADING, "A step takes %s on average (p50 %s, p99 %s)",
                 tp_duration_figure(steps->mean_ns).text,
                 tp_duration_figure((double)tp_stats_quantile(&steps->durations, 0.5)).text,
                 tp_duration_figure((double)tp_stats_quantile(&steps->durations, 0.99)).text);
    if (steps->has_ledger && with_entries)
        write_entries(steps, page);
    struct tp_buffer text = {0};
    tp_buffer_printf(&text, "%s step%s", tp_count_figure(steps->count).text, tp_plural(steps->count));
    if (steps->gpus > 1)
        tp_buffer_printf(&text, " on each of %zu GPUs", steps->gpus);
    if (found->warm_up)
        tp_buffer_printf(&text, " after %s of warm-up", tp_count_figure(found->warm_up).text);
    tp_buffer_text(&text, ", ");
    write_source(&text, found);
    if (found->sample)
        tp_buffer_printf(&text, ". Estimated from a sample of %s", tp_count_figure(found->sample).text);
    if (steps->has_ledger && steps->accounted < steps->count)
        tp_buffer_printf(&text, ". The ledger is of the %s recorded whole, which took %s each",
                         tp_count_figure(steps->accounted).text,
                         tp_duration_figure(tp_ledger_total_ns(steps)).text);
    if (found->all_probed)
        tp_buffer_text(&text, ". Recording operators slowed the host in all of them");
    else if (found->probed)
        tp_buffer_printf(&text, ". Not timed: %s sampled for operators", tp_count_figure(found->probed).text);
    if (steps->outliers.count)
        tp_buffer_printf(
            &text, ". Left out: %s with other work too, such as an evaluation, of %s on average",
            tp_count_figure((steps->outliers.count + steps->gpus - 1) / steps->gpus).text,
            tp_duration_figure((double)steps->outliers.total_ns / (double)steps->outliers.count).text);
    if (steps->other_gpus)
        tp_buffer_printf(&text, ". Left out: %zu GPU%s with other steps or none", steps->other_gpus,
                         tp_plural(steps->other_gpus));
    tp_page_line(page, TP_STYLE_FAINT, "  %s.", tp_buffer_string(&text));
    tp_buffer_release(&text);
}

static void write_no_steps(const struct tp_report *report, bool with_entries, struct tp_page *page)
{
    const struct tp_step_profile *steps = &report->steps;
    const struct tp_step_coverage *found = &report->summary->processes.items[0]->steps;
    char *reason = found->steady   ? tp_strdup("No whole step was timed")
                   : found->opener ? tp_sprintf("No steps: no NVTX range matches '%s'", found->opener)
                                   : tp_strdup("No steps were found");
    if (steps->has_ledger) {
        tp_page_line(page, TP_STYLE_HEADING, "%s. The whole run takes %s%s", reason,
                     tp_duration_figure(tp_ledger_total_ns(steps)).text,
                     steps->gpus > 1 ? ", summed over its GPUs" : "");
        if (with_entries)
            write_entries(steps, page);
    } else {
        tp_page_line(page, TP_STYLE_HEADING, "%s", reason);
    }
    free(reason);
}

void tp_write_ledger(const struct tp_report *report, bool with_entries, struct tp_page *page)
{
    const struct tp_step_profile *steps = &report->steps;
    // Whoever picks kernels asks about them, and one that ran nothing has its own message.
    if (!report->summary->processes.count || (!steps->sought && report->some_kernels) ||
        (!steps->has_steps && !report->activity.runs))
        return;
    if (steps->has_steps)
        write_steps(steps, with_entries, page);
    else if (steps->sought)
        write_no_steps(report, with_entries, page);
    if (tp_ledger_absence(report))
        tp_page_line(page, TP_STYLE_PLAIN, "%s%s", steps->sought ? "  " : "", tp_ledger_absence(report));
    tp_communication_text(report, page);
    tp_operator_totals_text(report, page);
    tp_page_blank(page);
}

char *tp_cost_text(const struct tp_row *charge)
{
    char *blame = tp_cause_text(&charge->key);
    char *text =
        charge->sum.bytes >= 1
            ? tp_sprintf("%s of %s", tp_bytes_figure((uint64_t)fmin(charge->sum.bytes, 0x1p63)).text, blame)
            : tp_strdup(blame);
    free(blame);
    if (!charge->key.inferred)
        return text;
    char *labelled = tp_sprintf("%s (inferred)", text);
    free(text);
    return labelled;
}

static int by_falling_time(const void *left, const void *right)
{
    const struct tp_step_finding *a = left, *b = right;
    return a->ns != b->ns ? TP_COMPARE(b->ns, a->ns) : strcmp(a->text, b->text);
}

static struct tp_step_finding finding_of(const struct tp_report *report, const struct tp_row *charge)
{
    struct tp_step_finding finding = {charge->sum.ns, tp_entry_of(charge->key.cause), NULL,
                                      charge->key.stack ? charge->key.stack : charge->key.other};
    if (charge->key.cause == TP_CAUSE_COMMUNICATION && charge->key.detail) {
        struct tp_row named = *charge;
        char *name = tp_page_kernel_name(NULL, charge->key.detail);
        named.key.detail = name;
        finding.text = tp_cost_text(&named);
        free(name);
    } else {
        finding.text = tp_cost_text(charge);
    }
    // A wait's rows are joined, so samples no longer decide in which steps it is seen.
    bool is_wait = charge->key.cause == TP_CAUSE_WAIT;
    if (report->steps.has_steps &&
        (is_wait ? charge->sum.steps : tp_step_share(&report->steps, charge)) < MOST_STEPS) {
        char *text =
            tp_sprintf("%s, in %s of the steps", finding.text, tp_share_figure(charge->sum.steps, 1).text);
        free(finding.text);
        finding.text = text;
    }
    return finding;
}

// Each line launches little, so the rate is one finding.
static struct tp_step_finding launch_rate(const struct tp_step_profile *steps, const struct tp_row *largest)
{
    char *place = tp_place_text(largest->key.stack, 1);
    struct tp_step_finding finding = {
        .ns = tp_profile_cause_ns(steps, TP_CAUSE_LAUNCH_RATE),
        .entry = TP_ENTRY_IDLE,
        .text = tp_sprintf("the host launching %s kernel%s more slowly than the GPU runs them%s%s",
                           tp_count_figure((uint64_t)llround(steps->runs)).text,
                           tp_plural((uint64_t)llround(steps->runs)), place[0] ? ", most in " : "", place)};
    free(place);
    return finding;
}

static void write_finding(const struct tp_step_finding *finding, double total_ns, int kind_width,
                          struct tp_page *page)
{
    tp_page_line(page, TP_STYLE_PLAIN, "  %7s %6s  %-*s  %s", tp_duration_figure(finding->ns).text,
                 tp_share_figure(finding->ns, total_ns).text, kind_width, entry_titles[finding->entry],
                 finding->text);
    const struct tp_call *own = tp_user_call(finding->stack);
    if (own && own->source[0])
        tp_page_line(page, TP_STYLE_FAINT, "%*s%s", 22 + kind_width, "", own->source);
}

// A wait is one finding, whichever code was sampled after it. It keeps the code with the most time.
static struct tp_table join_waits(const struct tp_report *report)
{
    struct tp_table joined = {0};
    struct tp_map firsts = {0};
    for (size_t i = 0; i < report->steps.costs.rows.count; i++) {
        struct tp_row charge = report->steps.costs.rows.items[i];
        if (charge.key.cause == TP_CAUSE_WAIT) {
            struct tp_key wait = tp_cause_identity(report->summary->names, tp_wait_alone(charge.key));
            struct tp_map_entry *first = tp_map_put(&firsts, &wait, sizeof wait);
            first->value = first->value ? first->value : &report->steps.costs.rows.items[i];
            charge.key = ((const struct tp_row *)first->value)->key;
        }
        tp_table_add(&joined, &charge.key, &charge);
    }
    tp_map_release(&firsts);
    return joined;
}

struct tp_step_findings tp_find_step_findings(const struct tp_report *report)
{
    const struct tp_step_profile *steps = &report->steps;
    double total_ns = tp_ledger_total_ns(steps);
    struct tp_step_findings findings = {0};
    bool has_rate = false;
    struct tp_table charges = join_waits(report);
    for (size_t i = 0; !tp_ledger_absence(report) && i < charges.rows.count; i++) {
        const struct tp_row *charge = &charges.rows.items[i];
        bool is_rate = charge->key.cause == TP_CAUSE_LAUNCH_RATE;
        if (is_rate ? !has_rate : charge->sum.ns >= NOTABLE_SHARE * total_ns)
            TP_PUSH(findings.list, is_rate ? launch_rate(steps, charge) : finding_of(report, charge));
        has_rate |= is_rate;
    }
    tp_table_release(&charges);
    for (size_t i = 0; !tp_ledger_absence(report) && i < report->operator_findings.list.count; i++) {
        const struct tp_operator_finding *found = &report->operator_findings.list.items[i];
        TP_PUSH(findings.list, (struct tp_step_finding){found->share * steps->ns[TP_ENTRY_COMPUTE],
                                                        TP_ENTRY_COMPUTE, tp_strdup(found->text), NULL});
    }
    TP_SORT(findings.list, by_falling_time);
    while (findings.list.count && findings.list.items[findings.list.count - 1].ns < NOTABLE_SHARE * total_ns)
        free(findings.list.items[--findings.list.count].text);
    return findings;
}

void tp_step_findings_release(struct tp_step_findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++)
        free(findings->list.items[i].text);
    free(findings->list.items);
}

void tp_write_step_findings(const struct tp_report *report, size_t most, struct tp_page *page)
{
    struct tp_step_findings findings = tp_find_step_findings(report);
    size_t shown = TP_MIN(findings.list.count, most), kind_width = 0;
    for (size_t i = 0; i < shown; i++)
        kind_width = TP_MAX(kind_width, strlen(entry_titles[findings.list.items[i].entry]));
    if (shown)
        tp_page_line(page, TP_STYLE_HEADING, "Findings, by their cost to %s",
                     report->steps.has_steps ? "a step" : "the run");
    for (size_t i = 0; i < shown; i++)
        write_finding(&findings.list.items[i], tp_ledger_total_ns(&report->steps), (int)kind_width, page);
    if (shown)
        tp_page_blank(page);
    tp_step_findings_release(&findings);
}
