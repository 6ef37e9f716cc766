#include "converters/formats/tracks/host_tracks.h"

#include "converters/collect/facts.h"
#include "converters/knowledge/naming.h"

void tp_export_steps(struct tp_exporter *exporter)
{
    const struct tp_process *process = exporter->process;
    for (size_t i = 0; i < process->steps.list.count; i++) {
        const struct tp_step *step = &process->steps.list.items[i];
        if (!tp_selects_period(&exporter->trace->selection, process, step->start_ns, step->end_ns - 1))
            continue;
        struct tp_tracks_event event =
            tp_new_event(exporter, "step", step->start_ns, step->end_ns - step->start_ns);
        event.track = tp_tracks_find(exporter->writer, "Steps", false);
        event.name = tp_take_text(exporter, TP_TRACKS_NAME,
                                  tp_sprintf("step %u%s", step->number, step->warm_up ? " (warm-up)" : ""));
        tp_annotate_number(exporter, &event, "step", step->number);
        if (step->probed)
            tp_annotate_number(exporter, &event, "sampled_for_operators", 1);
        tp_tracks_add(exporter->writer, &event);
    }
}

void tp_export_wait(void *state, const struct tp_timed_call *call)
{
    struct tp_exporter *exporter = state;
    const struct tp_site_texts *texts = tp_site_texts_of(exporter, call->site);
    struct tp_tracks_event event = tp_new_event(exporter, "wait", call->start_ns, call->duration_ns);
    event.track = texts->track;
    event.name = texts->name;
    tp_annotate_text(exporter, &event, "line", texts->line);
    tp_annotate_text(exporter, &event, "stack", texts->stack);
    tp_tracks_add(exporter->writer, &event);
}

void tp_export_load(void *state, struct tp_module *module, const Tpagent__ModuleEvent *load)
{
    struct tp_exporter *exporter = state;
    const struct tp_selection *selection = &exporter->trace->selection;
    if (!module || load->unload || selection->kernels.texts.count || selection->ranges.texts.count ||
        !tp_selects_time(selection, exporter->process, load->time_ns))
        return;
    const Tpagent__Module *facts = module->facts;
    const struct tp_call *stack =
        tp_describe_stack(exporter->names, module->python_stack, module->native_stack);
    const char *what = facts->triton ? facts->triton->name : facts->library ? "library" : "module";
    struct tp_tracks_event event = tp_new_event(exporter, "load", load->time_ns, load->duration_ns);
    event.instant = !load->duration_ns;
    event.track = tp_take_track(
        exporter, load->thread ? tp_sprintf("Thread %u loads", load->thread) : tp_strdup("Loads"), true);
    event.name = tp_take_text(exporter, TP_TRACKS_NAME, tp_sprintf("load %s", what));
    tp_annotate_text(
        exporter, &event, "line",
        tp_take_text(exporter, TP_TRACKS_VALUE, stack ? tp_call_text(tp_user_call(stack), true) : NULL));
    if (facts->size)
        tp_annotate_number(exporter, &event, "bytes", facts->size);
    tp_tracks_add(exporter->writer, &event);
}

void tp_export_span(void *state, const struct tp_span *span)
{
    struct tp_exporter *exporter = state;
    const Tpagent__Range *facts = span->range->facts;
    bool free_standing = span->kind == TPAGENT__SPAN_KIND__SPAN_KIND_START_END;
    char *track = tp_sprintf("Thread %u NVTX%s%s%s", span->thread, facts->domain[0] ? " " : "", facts->domain,
                             free_standing ? " (start/end)" : "");
    struct tp_tracks_event event = tp_new_event(exporter, "nvtx", span->start_ns, span->duration_ns);
    event.instant = span->kind == TPAGENT__SPAN_KIND__SPAN_KIND_MARK;
    event.track = tp_take_track(exporter, track, !free_standing);
    event.name = tp_tracks_text(exporter->writer, TP_TRACKS_NAME, facts->text);
    tp_tracks_add(exporter->writer, &event);
}

// A stretch without kernels must not pass for an idle GPU when nothing was being recorded.
void tp_export_state(struct tp_exporter *exporter, Tpagent__State state, uint64_t time_ns)
{
    static const char *const names[] = {
        [TPAGENT__STATE__STATE_PAUSED] = "paused",
        [TPAGENT__STATE__STATE_BETWEEN_WINDOWS] = "between windows",
        [TPAGENT__STATE__STATE_HANDED_OVER] = "handed to another profiler",
        [TPAGENT__STATE__STATE_FAILED] = "CUPTI failed",
    };
    if (state == exporter->state)
        return;
    const char *name = (size_t)exporter->state < TP_COUNT(names) ? names[exporter->state] : "unknown state";
    uint64_t since_ns = exporter->state_since_ns;
    if (name && time_ns > since_ns) {
        struct tp_tracks_event event = tp_new_event(exporter, "state", since_ns, time_ns - since_ns);
        event.track = tp_tracks_find(exporter->writer, "Not recording", false);
        event.name = tp_tracks_text(exporter->writer, TP_TRACKS_NAME, name);
        tp_tracks_add(exporter->writer, &event);
    }
    exporter->state = state;
    exporter->state_since_ns = time_ns;
}
