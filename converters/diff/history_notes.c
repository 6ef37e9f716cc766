#include "converters/diff/history_notes.h"

#include "converters/history/change_points.h"

static const char *run_name(const struct tp_workload *workload, size_t index)
{
    const struct tp_workload_run *run = &workload->runs[index];
    const char *file = tp_quoted(tp_base_name(run->path));
    return run->commit[0] ? tp_text("commit %s (%s)", tp_quoted(run->commit), file) : file;
}

// From each change point that has failed ever since.
static const char *onset_phrase(const struct tp_workload *workload, const struct tp_judgement *judgements,
                                double threshold)
{
    const struct tp_judgement *new = &judgements[workload->run_count - 1];
    // Nothing before a lasting pass can be among them.
    size_t start = workload->run_count - 1;
    for (size_t passes = 0; start > new->baseline.indices[0] && passes < TP_LASTING_RUNS;)
        if (judgements[--start].series == new->series)
            passes = judgements[start].reading.step.verdict == TP_VERDICT_PASS ? passes + 1 : 0;
    TP_FREED tp_run_periods periods = {0};
    tp_find_periods(&periods, workload, judgements, start, new->reading.by_step, threshold);
    const struct tp_run_period *first = NULL, *last = NULL;
    TP_EACH(period, periods) {
        if (period->step.change.regression && !period->undone) {
            first = first ? first : period;
            last = period;
        }
    }
    if (!first)
        return NULL;
    const char *good = run_name(workload, first->previous), *bad = run_name(workload, first->first);
    const char *onset = first->gradual ? tp_text("It crept in between %s and %s.", good, bad)
                                       : tp_text("Slower since %s. The last good run was %s.", bad, good);
    return last == first ? onset
                         : tp_text("%s Slower again since %s.", onset, run_name(workload, last->first));
}

struct tp_phrases tp_history_notes(const struct tp_workload *workload, const struct tp_judgement *judgements,
                                   double threshold, const char *folder)
{
    const struct tp_workload_run *run = &workload->runs[workload->run_count - 1];
    const struct tp_judgement *new = &judgements[workload->run_count - 1];
    struct tp_phrases notes = {0};
    if (run->accepted) {
        tp_add_phrase(&notes, tp_text("This run was accepted as the level: %s", tp_quoted(run->accepted)));
        return notes;
    }
    if (new->repeats.count > 1)
        tp_add_phrase(&notes, tp_text("%zu tries are judged together.", new->repeats.count));
    if (new->reading.step.verdict != TP_VERDICT_REGRESSION)
        return notes;
    tp_add_phrase(&notes, onset_phrase(workload, judgements, threshold));
    const char *command = tp_text("tpagent accept %s %s --reason TEXT", tp_temporary(tp_shell_word(folder)),
                                  tp_temporary(tp_shell_word(run->path)));
    tp_add_phrase(
        &notes, tp_text("If it is meant, keep the run in the history and accept it: %s", tp_quoted(command)));
    return notes;
}
