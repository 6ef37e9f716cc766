#include "converters/steps/marks.h"

#include "converters/knowledge/step_kinds.h"

static struct tp_step marked_step(struct tp_marked_steps *marked, struct tp_step_list *list,
                                  const struct tp_step_mark *mark)
{
    const char *name = mark->name && *mark->name->facts->text ? mark->name->facts->text : TP_KIND_STEP;
    return (struct tp_step){.start_ns = mark->start_ns,
                            .end_ns = tp_end_ns(mark->start_ns, mark->duration_ns),
                            .load = {mark->requests, mark->tokens, mark->samples, mark->padded_tokens},
                            .thread = mark->thread,
                            .kind = tp_step_list_kind(list, marked->memory, name)};
}

static void add_extent(struct tp_marked_steps *marked, struct tp_step_list *list,
                       const struct tp_step_mark *mark, Tpagent__StepSource source)
{
    list->steps.source = source;
    struct tp_step step = marked_step(marked, list, mark);
    if (step.start_ns < list->last_ns && mark->thread != marked->thread) {
        tp_step_list_add_overlapping(list, step);
        return;
    }
    tp_step_list_add(list, step);
    marked->thread = mark->thread;
}

static void end_batch(struct tp_marked_steps *marked, const struct tp_step_mark *mark)
{
    struct tp_step_list *list = &marked->batches;
    bool has_work = mark->kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_BATCH;
    marked->batch.end_ns = mark->start_ns;
    if (marked->batch.start_ns)
        tp_step_list_add(list, marked->batch);
    marked->batch = has_work ? marked_step(marked, list, mark) : (struct tp_step){0};
    tp_periods_keep_longest(&list->steps.no_work);
    tp_periods_switch(&list->steps.no_work, mark->start_ns, !has_work);
    list->steps.source = TPAGENT__STEP_SOURCE__STEP_SOURCE_FRAMEWORK;
    list->steps.glob = tp_framework_name(mark->key);
}

static void interrupt_batches(struct tp_marked_steps *marked, const struct tp_step_mark *omitted)
{
    struct tp_step_list *list = &marked->batches;
    marked->batch.end_ns = omitted->start_ns;
    if (marked->batch.start_ns)
        tp_step_list_add(list, marked->batch);
    marked->batch = (struct tp_step){0};
    tp_periods_switch(&list->steps.no_work, omitted->start_ns, false);
    list->steps.no_work.dropped_ns += omitted->omitted_no_work_ns;
}

void tp_note_mark(struct tp_marked_steps *marked, const struct tp_step_mark *mark)
{
    bool is_block = mark->key == TPAGENT__STEP_MARKER__STEP_MARKER_BLOCK;
    switch (mark->kind) {
    case TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_RANGE:
        add_extent(marked, &marked->named, mark, TPAGENT__STEP_SOURCE__STEP_SOURCE_NAMED);
        break;
    case TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_CALL:
        add_extent(marked, is_block ? &marked->blocks : &marked->named, mark,
                   TPAGENT__STEP_SOURCE__STEP_SOURCE_PYTHON);
        break;
    case TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_BATCH:
    case TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_NO_WORK:
        end_batch(marked, mark);
        break;
    case TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_OMITTED:
        interrupt_batches(marked, mark);
        break;
    default:
        break;
    }
}

static void set_kinds_beside(struct tp_steps *steps)
{
    uint64_t ns[TP_MAX_STEP_KINDS] = {0};
    TP_EACH(step, steps->list)
        ns[step->kind] += step->weight * (step->end_ns - step->start_ns);
    const struct tp_step_kind *kinds = steps->kinds.items;
    size_t leading = 0;
    for (size_t i = 1; i < steps->kinds.count; i++)
        if (ns[i] && tp_kind_leads(kinds[i].name, (double)ns[i], kinds[leading].name, (double)ns[leading]))
            leading = i;
    TP_EACH(kind, steps->kinds)
        kind->beside = !tp_kinds_share_a_loop(kind->name, kinds[leading].name);
}

struct tp_step_list *tp_chosen_marks(struct tp_marked_steps *marked, const struct tp_process *process)
{
    marked->named.steps.glob = process->header->step_glob;
    marked->blocks.steps.glob = "tpagent.step()";
    struct tp_step_list *users = marked->named.count ? &marked->named : &marked->blocks;
    if (users->count) {
        set_kinds_beside(&users->steps);
        return users;
    }
    tp_periods_switch(&marked->batches.steps.no_work, process->last_frame_ns, false);
    return marked->batches.count ? &marked->batches : NULL;
}

void tp_marked_steps_release(struct tp_marked_steps *marked)
{
    tp_step_list_release(&marked->named);
    tp_step_list_release(&marked->blocks);
    tp_step_list_release(&marked->batches);
}
