// The page's steps: each one's time over the run, each kind's time by size, and the slow ones by cause.
#include "converters/findings/job_text.h"
#include "converters/pages/view/view.h"

enum {
    // With more steps, a bar is the slowest of several.
    MAX_BARS = 1000,
    MAX_SLOW_CAUSES = 100,
    // Of each of those.
    NAMED_STEPS = 3,
};

// One that counts comes before any that does not.
static bool stands_for(const struct tp_shown_step *step, const struct tp_shown_step *other)
{
    return step->time.in_step_time == other->time.in_step_time ? step->time.ns > other->time.ns
                                                               : step->time.in_step_time;
}

void tp_write_step_bars(struct tp_json *json, const struct tp_shown *shown)
{
    const struct tp_steps *steps = &shown->leader->steps;
    uint64_t total = 0, since_ns = shown->steps.count ? shown->steps.items[0].step->start_ns : 0;
    TP_EACH(timed, shown->steps)
        total += timed->step->weight;
    uint64_t stride = total / MAX_BARS + 1;
    tp_json_uint(json, "stride", stride);
    TP_JSON_ARRAY(json, "steps")
        for (size_t i = 0; i < shown->steps.count;) {
            const struct tp_shown_step *bar = &shown->steps.items[i];
            for (uint64_t covered = 0; covered < stride && i < shown->steps.count; i++) {
                covered += shown->steps.items[i].step->weight;
                bar = stands_for(&shown->steps.items[i], bar) ? &shown->steps.items[i] : bar;
            }
            uint64_t until_ns = shown->steps.items[i - 1].step->end_ns;
            TP_JSON_OBJECT(json, NULL) {
                tp_json_uint(json, "number", bar->step->number);
                tp_json_uint(json, "time", bar->time.ns);
                tp_json_bool(json, "counts", bar->time.in_step_time);
                tp_json_string(json, "kind", steps->kinds.items[bar->step->kind].name);
                tp_json_uint(json, "no_work", tp_periods_time(&steps->no_work, since_ns, until_ns));
            }
            since_ns = until_ns;
        }
}

static bool is_fitted(const struct tp_fitted_cost *cost)
{
    return cost->state == TP_FIT_KNOWN || cost->state == TP_FIT_JOINT;
}

// NAN without a fit, and for steps that lack a unit of it.
static double fitted_ns(const struct tp_load_fit *fit, const struct tp_load_figures *load)
{
    double ns = is_fitted(&fit->step) ? fit->step.ns : NAN;
    for (size_t unit = 0; unit < TP_LOAD_UNITS; unit++)
        ns += is_fitted(&fit->units[unit]) ? fit->units[unit].ns * load->mean[unit] : 0;
    ns += is_fitted(&fit->outside_graphs) ? fit->outside_graphs.ns * load->outside_graphs : 0;
    return ns;
}

static void write_size(struct tp_json *json, const struct tp_kind_profile *kind, const struct tp_row *size)
{
    TP_SCOPED(tp_table) alone = {0};
    tp_table_add(&alone, &size->key, size);
    struct tp_load_figures load = tp_load_figures_of(&alone);
    load.outside_graphs = tp_share_outside_graphs(&kind->steps.loads, &size->key);
    TP_JSON_OBJECT(json, NULL) {
        tp_json_string(json, "kind", kind->steps.kind);
        tp_json_uint(json, "count", (size->stats.count + kind->steps.gpus - 1) / kind->steps.gpus);
        tp_write_load(json, &load);
        tp_json_uint(json, "blocks", size->key.blocks);
        tp_json_uint(json, "low", tp_stats_quantile(&size->stats, 0.1));
        tp_json_uint(json, "median", tp_stats_quantile(&size->stats, 0.5));
        tp_json_uint(json, "high", tp_stats_quantile(&size->stats, 0.9));
        tp_write_figure(json, "fitted", fitted_ns(&kind->fit, &load));
    }
}

void tp_write_step_sizes(struct tp_json *json, const struct tp_kind_profiles *kinds)
{
    const uint64_t by_size = TP_BY(requests) | TP_BY(samples) | TP_BY(tokens) | TP_BY(blocks);
    TP_JSON_ARRAY(json, "sizes")
        TP_EACH(kind, kinds->list) {
            TP_SCOPED(tp_table) sizes = tp_table_by(&kind->steps.loads, by_size | TP_BY(slowed));
            // Steps between windows have no blocks, so then those that a window slowed are all there is.
            TP_EACH(size, sizes.rows)
                if (!size->key.slowed || size->key.blocks)
                    write_size(json, kind, size);
        }
}

static void write_slowest_of(struct tp_json *json, const struct tp_tail_cause *cause,
                             const struct tp_shown *shown)
{
    TP_FREED TP_ARRAY(const struct tp_tail_event *) events = {0};
    TP_EACH(event, cause->events)
        TP_PUSH(events, *event);
    TP_SORT_BY(event, events, -(*event)->ns);
    TP_JSON_ARRAY(json, "steps")
        TP_EACH_IN(event, events.items, TP_MIN(events.count, (size_t)NAMED_STEPS))
            TP_JSON_OBJECT(json, NULL) {
                tp_json_uint(json, "number", (*event)->key.step);
                tp_write_figure(json, "time", (*event)->ns);
                // Timelines go by the leader's numbers.
                tp_json_bool(json, "leads",
                             shown->leader && strcmp(shown->leader->header->process,
                                                     (*event)->process->header->process) == 0);
            }
}

void tp_write_slow_causes(struct tp_json *json, const struct tp_tail_profile *tail,
                          const struct tp_shown *shown)
{
    size_t count = TP_MIN(tail->causes.count, (size_t)MAX_SLOW_CAUSES);
    TP_JSON_OBJECT(json, "tail") {
        TP_JSON_ARRAY(json, "causes")
            TP_EACH_IN(cause, tail->causes.items, count)
                TP_JSON_OBJECT(json, NULL) {
                    tp_write_job_cause(json, &cause->key);
                    tp_json_string(json, "part", tp_part_names[cause->key.part]);
                    tp_json_uint(json, "count", tp_whole(cause->count));
                    tp_write_figure(json, "time", cause->ns);
                    tp_write_figure(json, "longest", cause->longest_ns);
                    tp_json_string(json, "period", tp_period_text(cause));
                    tp_json_string(json, "first", tp_first_rank_text(cause));
                    write_slowest_of(json, cause, shown);
                }
        tp_json_uint(json, "others", tail->causes.count - count);
        tp_json_uint(json, "dropped", tail->dropped);
    }
}
