// What leads a report: a job that has stopped, costly settings, and ranks that hold the others up.
#include "converters/knowledge/nccl.h"
#include "converters/report/settings.h"
#include "converters/report/view.h"

enum {
    NAMED_SPANS = 8,
    NAMED_THREADS = 3,
    NAMED_LATE_RANKS = 3,
    // Each needs a comparison of two ledgers.
    EXPLAINED_LATE_RANKS = 100,
};

static const char *process_text(const struct tp_process_summary *process)
{
    const Tpagent__Header *header = process->header;
    return header->rank >= 0 ? tp_text("Rank %d on %s", header->rank, header->host)
                             : tp_text("Process %u on %s", header->pid, header->host);
}

static const char *operation_text(const Tpagent__NcclOperation *operation)
{
    if (!operation)
        return "a collective";
    const char *type = tp_nccl_type_name(operation->data_type);
    return tp_text("%s of %s%s", tp_nccl_function_name(operation->function),
                   tp_bytes_figure(operation->bytes).text, tp_prefixed(" of ", type));
}

static uint32_t rank_of(const struct tp_participant *member)
{
    int32_t rank = member->process->header->rank;
    return rank >= 0 ? (uint32_t)rank : member->communicator->rank;
}

// "ranks 0, 2-7".
static const char *entered_text(const struct tp_blockage *blockage)
{
    TP_FREED TP_ARRAY(uint32_t) ranks = {0};
    TP_EACH(member, blockage->participants)
        if (member->entered)
            TP_PUSH(ranks, rank_of(member));
    struct tp_buffer text = {0};
    tp_buffer_printf(&text, "rank%s", tp_plural(ranks.count));
    size_t first = 0;
    for (size_t spans = 0; first < ranks.count && spans < NAMED_SPANS; spans++) {
        size_t last = first;
        while (last + 1 < ranks.count && ranks.items[last + 1] == ranks.items[last] + 1)
            last++;
        tp_buffer_printf(&text, "%s %u", spans ? "," : "", ranks.items[first]);
        if (last > first)
            tp_buffer_printf(&text, "-%u", ranks.items[last]);
        first = last + 1;
    }
    if (first < ranks.count)
        tp_buffer_printf(&text, " and %zu more", ranks.count - first);
    return tp_buffer_temporary(&text);
}

static const char *absence_text(const struct tp_blockage *blockage, const struct tp_participant *member)
{
    if (member->instead)
        return tp_text("asked for %s instead%s", operation_text(member->instead),
                       blockage->skipped ? ". That usually comes next, so it seems to have skipped one" : "");
    if (member->fate == TP_FATE_DEAD)
        return "is dead: its trace stops before the others', with no exit";
    if (member->process->ended)
        return tp_text("exited with status %d", member->process->exit_status);
    if (member->blocked)
        return "has not entered it, and waits in another";
    return member->fate == TP_FATE_STALLED ? "is alive and has not entered it"
                                           : "has not entered it, and is at other work";
}

static const char *stall_text(const Tpagent__Hang *hang)
{
    return tp_text("for %s when it last wrote", tp_duration_figure(hang->time_ns - hang->since_ns).text);
}

static void write_threads(const Tpagent__Hang *hang, struct tp_page *page)
{
    for (size_t i = 0; i < hang->n_threads && i < NAMED_THREADS; i++)
        tp_page_line(page, TP_STYLE_PLAIN, "    %s in %s", hang->n_threads > 1 ? "a thread is" : "it is",
                     hang->threads[i]);
}

static void write_blockage(const struct tp_blockage *blockage, struct tp_page *page)
{
    static const char *const leads[] = {[TP_BLOCKAGE_MISMATCH] = "mismatched collectives, at",
                                        [TP_BLOCKAGE_DEAD] = "a rank is gone. The others got as far as",
                                        [TP_BLOCKAGE_MISSING] = "a rank is missing from",
                                        [TP_BLOCKAGE_UNKNOWN] =
                                            "no recorded rank is missing or disagrees. They got as far as"};
    const Tpagent__NcclOperation *operation = blockage->operation;
    const char *which = operation_text(operation);
    if (operation && operation->sequence)
        which = tp_text("%s, number %s", which, tp_count_figure(operation->sequence).text);
    if (operation && operation->replay)
        which = tp_text("%s in replay %s", which, tp_count_figure(operation->replay).text);
    tp_page_line(page, TP_STYLE_ALERT, "Hang: %s %s of a group of %u", leads[blockage->kind], which,
                 blockage->participants.items[0].communicator->size);

    size_t absent = 0;
    const Tpagent__Hang *example = NULL;
    TP_EACH(member, blockage->participants) {
        const Tpagent__Hang *hang = member->fate == TP_FATE_STALLED ? member->process->job->hang : NULL;
        if (member->entered) {
            example = example ? example : hang;
        } else if (absent++ < TP_NAMED_IN_TEXT) {
            tp_page_line(page, TP_STYLE_ALERT, "  %s %s", process_text(member->process),
                         absence_text(blockage, member));
            if (hang)
                write_threads(hang, page);
        }
    }
    tp_write_unnamed(page, absent);
    if (blockage->unrecorded)
        tp_page_line(page, TP_STYLE_ALERT, "  The inputs have no current trace of %zu of the group's ranks",
                     blockage->unrecorded);
    tp_page_line(page, TP_STYLE_PLAIN, "  %s %s%s",
                 blockage->kind == TP_BLOCKAGE_DEAD ? "Left waiting:" : "Entered by", entered_text(blockage),
                 example ? tp_text(". The first was stalled %s", stall_text(example)) : "");
    if (example)
        write_threads(example, page);
}

static void write_stalled(const struct tp_hangs *hangs, struct tp_page *page)
{
    for (size_t i = 0; i < hangs->stalled.count && i < TP_NAMED_IN_TEXT; i++) {
        const Tpagent__Hang *hang = hangs->stalled.items[i]->job->hang;
        tp_page_line(page, TP_STYLE_ALERT, "%s had made no progress on the GPU %s",
                     process_text(hangs->stalled.items[i]), stall_text(hang));
        if (hang->open_launch[0])
            tp_page_line(page, TP_STYLE_PLAIN, "    %u of its launches had not finished, the last being %s",
                         hang->open_launches, hang->open_launch);
        write_threads(hang, page);
    }
    tp_write_unnamed(page, hangs->stalled.count);
}

static void write_lateness(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_lateness *lateness = &report->ranks.lateness;
    for (size_t i = 0; i < lateness->late.count && i < NAMED_LATE_RANKS; i++) {
        const struct tp_member *late = lateness->late.items[i];
        struct tp_finding reason = tp_explain_lateness(report->summary->names, late);
        const struct tp_call *own = tp_user_call(reason.stack);
        tp_page_line(page, TP_STYLE_ALERT, "Straggler: %s", tp_plain(reason.title));
        if (own && own->source[0])
            tp_page_line(page, TP_STYLE_FAINT, "    %s", own->source);
        if (!late->matched)
            tp_page_line(page, TP_STYLE_FAINT,
                         "  Inferred from the ranks' ledgers, as no collectives could be matched.");
        else if (late->through_others)
            tp_page_line(page, TP_STYLE_FAINT,
                         "  %s ranks wait for it, some through other ranks that it holds.",
                         tp_count_figure(late->waiters).text);
    }
    if (lateness->late.count > NAMED_LATE_RANKS)
        tp_page_line(page, TP_STYLE_FAINT, "  and %zu more, which --by rank lists",
                     lateness->late.count - NAMED_LATE_RANKS);
    if (lateness->moving_ns > 0)
        tp_page_line(page, TP_STYLE_HEADING,
                     "No rank is always late, but they wait %s a step for whichever comes last",
                     tp_duration_figure(lateness->moving_ns).text);
    if (lateness->late.count || lateness->moving_ns > 0)
        tp_page_blank(page);
}

void tp_report_alarms(const struct tp_report *report, struct tp_page *page)
{
    if (report->hangs.blockages.count)
        write_blockage(report->hangs.blockages.items, page);
    else
        write_stalled(&report->hangs, page);
    if (report->hangs.blockages.count || report->hangs.stalled.count)
        tp_page_blank(page);
    tp_write_costly_settings(report, page);
    write_lateness(report, page);
}

static void operation_json(struct tp_json *json, const char *key, const Tpagent__NcclOperation *operation)
{
    TP_JSON_OBJECT_IF(json, key, operation) {
        tp_json_string(json, "function", tp_nccl_function_name(operation->function));
        tp_json_string(json, "type", tp_nccl_type_name(operation->data_type));
        tp_json_uint(json, "bytes", operation->bytes);
        tp_json_uint(json, "sequence", operation->sequence);
        tp_json_uint(json, "replay", operation->replay);
    }
}

static void blockage_json(struct tp_json *json, const struct tp_blockage *blockage)
{
    static const char *const kinds[] = {"mismatch", "dead", "missing", "unknown"};
    static const char *const states[] = {"running", "stalled", "exited", "dead"};
    tp_json_string(json, "kind", kinds[blockage->kind]);
    operation_json(json, "operation", blockage->operation);
    tp_json_uint(json, "group_size", blockage->participants.items[0].communicator->size);
    tp_json_uint(json, "unrecorded", blockage->unrecorded);
    tp_json_bool(json, "skipped", blockage->skipped);
    TP_JSON_ARRAY(json, "entered")
        TP_EACH(member, blockage->participants)
            if (member->entered)
                tp_json_uint(json, NULL, rank_of(member));
    TP_JSON_ARRAY(json, "others")
        TP_EACH(member, blockage->participants) {
            if (member->entered)
                continue;
            TP_JSON_OBJECT(json, NULL) {
                tp_identity_json(json, member->process);
                tp_json_string(json, "state", states[member->fate]);
                operation_json(json, "instead", member->instead);
            }
        }
}

void tp_alarms_json(const struct tp_report *report, struct tp_json *json)
{
    TP_JSON_OBJECT_IF(json, "hang", report->hangs.blockages.count)
        blockage_json(json, report->hangs.blockages.items);
    TP_JSON_ARRAY(json, "stalled_processes")
        TP_EACH(process, report->hangs.stalled) {
            const Tpagent__Hang *hang = (*process)->job->hang;
            TP_JSON_OBJECT(json, NULL) {
                tp_identity_json(json, *process);
                tp_json_uint(json, "stalled_ns", hang->time_ns - hang->since_ns);
                tp_json_uint(json, "open_launches", hang->open_launches);
                tp_json_string(json, "open_launch", tp_unless_empty(hang->open_launch));
                TP_JSON_ARRAY(json, "threads")
                    TP_EACH_OF(thread, hang, threads)
                        tp_json_string(json, NULL, thread);
            }
        }

    tp_settings_json(report, json);
    TP_JSON_ARRAY(json, "late_ranks")
        for (size_t i = 0; i < report->ranks.lateness.late.count; i++) {
            const struct tp_member *late = report->ranks.lateness.late.items[i];
            struct tp_finding reason = {0};
            if (i < EXPLAINED_LATE_RANKS)
                reason = tp_explain_lateness(report->summary->names, late);
            TP_JSON_OBJECT(json, NULL) {
                tp_identity_json(json, late->process);
                tp_json_double(json, "held_ns", late->held_ns);
                tp_json_bool(json, "inferred", !late->matched);
                tp_json_figure(json, "waiters", late->matched ? (double)late->waiters : NAN);
                tp_json_string(json, "cause", reason.kind);
                tp_json_string(json, "text", reason.title ? tp_plain(reason.title) : NULL);
                tp_call_json(json, "line", tp_user_call(reason.stack));
            }
        }
}
