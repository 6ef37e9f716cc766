#include "converters/report/hang_report.h"

#include "converters/knowledge/nccl.h"
#include "converters/report/json_parts.h"
#include "converters/util/units.h"

enum {
    NAMED_PROCESSES = 5,
    NAMED_SPANS = 8,
    NAMED_THREADS = 3,
};

static void say_process(struct tp_buffer *text, const struct tp_process_summary *process)
{
    if (process->header->rank >= 0)
        tp_buffer_printf(text, "Rank %d on %s", process->header->rank, process->header->host);
    else
        tp_buffer_printf(text, "Process %u on %s", process->header->pid, process->header->host);
}

static void say_operation(struct tp_buffer *text, const Tpagent__NcclOperation *operation)
{
    if (!operation) {
        tp_buffer_text(text, "a collective");
        return;
    }
    const char *type = tp_nccl_type_name(operation->data_type);
    tp_buffer_printf(text, "%s of %s%s%s", tp_nccl_function_name(operation->function),
                     tp_bytes_figure(operation->bytes).text, type ? " of " : "", type ? type : "");
}

static uint32_t rank_of(const struct tp_party *party)
{
    return party->process->header->rank >= 0 ? (uint32_t)party->process->header->rank
                                             : party->communicator->rank;
}

// "ranks 0, 2-7".
static void say_entered(struct tp_buffer *text, const struct tp_blockage *blockage)
{
    TP_ARRAY(uint32_t) ranks = {0};
    for (size_t i = 0; i < blockage->parties.count; i++)
        if (blockage->parties.items[i].entered)
            TP_PUSH(ranks, rank_of(&blockage->parties.items[i]));
    tp_buffer_printf(text, "rank%s", tp_plural(ranks.count));
    size_t first = 0;
    for (size_t spans = 0; first < ranks.count && spans < NAMED_SPANS; spans++) {
        size_t last = first;
        while (last + 1 < ranks.count && ranks.items[last + 1] == ranks.items[last] + 1)
            last++;
        tp_buffer_printf(text, "%s %u", spans ? "," : "", ranks.items[first]);
        if (last > first)
            tp_buffer_printf(text, "-%u", ranks.items[last]);
        first = last + 1;
    }
    if (first < ranks.count)
        tp_buffer_printf(text, " and %zu more", ranks.count - first);
    free(ranks.items);
}

static void write_line(struct tp_page *page, enum tp_style style, struct tp_buffer *text)
{
    tp_page_line(page, style, "%s", tp_buffer_string(text));
    tp_buffer_release(text);
}

static void write_threads(const Tpagent__Hang *hang, struct tp_page *page)
{
    for (size_t i = 0; i < TP_MIN(hang->n_threads, (size_t)NAMED_THREADS); i++)
        tp_page_line(page, TP_STYLE_PLAIN, "    %s in %s", hang->n_threads > 1 ? "a thread is" : "it is",
                     hang->threads[i]);
}

static void write_absentee(const struct tp_blockage *blockage, const struct tp_party *party,
                           struct tp_page *page)
{
    struct tp_buffer text = {0};
    tp_buffer_text(&text, "  ");
    say_process(&text, party->process);
    if (party->instead) {
        tp_buffer_text(&text, " asked for ");
        say_operation(&text, party->instead);
        tp_buffer_text(&text, blockage->skipped
                                  ? " instead. That usually comes next, so it seems to have skipped one"
                                  : " instead");
    } else if (party->fate == TP_FATE_DEAD) {
        tp_buffer_text(&text, " is dead: its trace stops before the others', with no exit");
    } else if (party->process->ended) {
        tp_buffer_printf(&text, " exited with status %d", party->process->exit_status);
    } else {
        tp_buffer_text(&text, party->blocked                   ? " has not entered it, and waits in another"
                              : party->fate == TP_FATE_STALLED ? " is alive and has not entered it"
                                                               : " has not entered it, and is at other work");
    }
    write_line(page, TP_STYLE_ALERT, &text);
    if (party->fate == TP_FATE_STALLED)
        write_threads(party->process->job->hang, page);
}

static void write_blockage(const struct tp_blockage *blockage, struct tp_page *page)
{
    static const char *const leads[] = {
        [TP_BLOCKAGE_MISMATCH] = "Hang: mismatched collectives, at ",
        [TP_BLOCKAGE_DEAD] = "Hang: a rank is gone. The others got as far as ",
        [TP_BLOCKAGE_MISSING] = "Hang: a rank is missing from ",
        [TP_BLOCKAGE_UNKNOWN] = "Hang: no recorded rank is missing or disagrees. They got as far as "};
    const Tpagent__NcclOperation *operation = blockage->operation;
    struct tp_buffer text = {0};
    tp_buffer_text(&text, leads[blockage->kind]);
    say_operation(&text, operation);
    if (operation && operation->sequence)
        tp_buffer_printf(&text, ", number %s", tp_count_figure(operation->sequence).text);
    if (operation && operation->replay)
        tp_buffer_printf(&text, " in replay %s", tp_count_figure(operation->replay).text);
    tp_buffer_printf(&text, " of a group of %u", blockage->parties.items[0].communicator->size);
    write_line(page, TP_STYLE_ALERT, &text);

    size_t absent = 0;
    const Tpagent__Hang *example = NULL;
    for (const struct tp_party *party = blockage->parties.items;
         party < blockage->parties.items + blockage->parties.count; party++) {
        if (!party->entered && absent++ < NAMED_PROCESSES)
            write_absentee(blockage, party, page);
        if (party->entered && party->fate == TP_FATE_STALLED && !example)
            example = party->process->job->hang;
    }
    if (absent > NAMED_PROCESSES)
        tp_page_line(page, TP_STYLE_FAINT, "  and %zu more, which --json lists", absent - NAMED_PROCESSES);
    if (blockage->unrecorded)
        tp_page_line(page, TP_STYLE_ALERT, "  The inputs have no current trace of %zu of the group's ranks",
                     blockage->unrecorded);
    tp_buffer_text(&text, blockage->kind == TP_BLOCKAGE_DEAD ? "  Left waiting: " : "  Entered by ");
    say_entered(&text, blockage);
    if (example)
        tp_buffer_printf(&text, ". The first was stalled for %s when it last wrote",
                         tp_duration_figure((double)(example->time_ns - example->since_ns)).text);
    write_line(page, TP_STYLE_PLAIN, &text);
    if (example)
        write_threads(example, page);
}

static void write_stalled(const struct tp_process_summary *process, struct tp_page *page)
{
    const Tpagent__Hang *hang = process->job->hang;
    struct tp_buffer text = {0};
    say_process(&text, process);
    tp_buffer_printf(&text, " had made no progress on the GPU for %s when it last wrote",
                     tp_duration_figure((double)(hang->time_ns - hang->since_ns)).text);
    write_line(page, TP_STYLE_ALERT, &text);
    if (hang->open_launch[0])
        tp_page_line(page, TP_STYLE_PLAIN, "    %u of its launches had not finished, the last being %s",
                     hang->open_launches, hang->open_launch);
    write_threads(hang, page);
}

void tp_hang_text(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_hangs *hangs = &report->hangs;
    size_t listed = hangs->blockages.count ? 0 : hangs->stalled.count;
    if (hangs->blockages.count)
        write_blockage(&hangs->blockages.items[0], page);
    for (size_t i = 0; i < TP_MIN(listed, (size_t)NAMED_PROCESSES); i++)
        write_stalled(hangs->stalled.items[i], page);
    if (listed > NAMED_PROCESSES)
        tp_page_line(page, TP_STYLE_FAINT, "  and %zu more, which --json lists", listed - NAMED_PROCESSES);
    if (hangs->blockages.count || listed)
        tp_page_blank(page);
}

static void write_operation_json(struct tp_json *json, const char *key,
                                 const Tpagent__NcclOperation *operation)
{
    if (!operation) {
        tp_json_null(json, key);
        return;
    }
    tp_json_object(json, key);
    tp_json_string(json, "function", tp_nccl_function_name(operation->function));
    tp_json_string(json, "type", tp_nccl_type_name(operation->data_type));
    tp_json_uint(json, "bytes", operation->bytes);
    tp_json_uint(json, "sequence", operation->sequence);
    tp_json_uint(json, "replay", operation->replay);
    tp_json_end_object(json);
}

static void write_blockage_json(struct tp_json *json, const struct tp_blockage *blockage)
{
    static const char *const kinds[] = {"mismatch", "dead", "missing", "unknown"};
    static const char *const fates[] = {"running", "stalled", "exited", "dead"};
    const struct tp_party *parties = blockage->parties.items, *end = parties + blockage->parties.count;
    tp_json_object(json, "hang");
    tp_json_string(json, "kind", kinds[blockage->kind]);
    write_operation_json(json, "operation", blockage->operation);
    tp_json_uint(json, "group_size", parties->communicator->size);
    tp_json_uint(json, "unrecorded", blockage->unrecorded);
    tp_json_bool(json, "skipped", blockage->skipped);
    tp_json_array(json, "entered");
    for (const struct tp_party *party = parties; party < end; party++)
        if (party->entered)
            tp_json_uint(json, NULL, rank_of(party));
    tp_json_end_array(json);
    tp_json_array(json, "others");
    for (const struct tp_party *party = parties; party < end; party++) {
        if (party->entered)
            continue;
        tp_json_object(json, NULL);
        tp_identity_json(json, party->process);
        tp_json_string(json, "state", fates[party->fate]);
        write_operation_json(json, "instead", party->instead);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
    tp_json_end_object(json);
}

void tp_hang_json(const struct tp_report *report, struct tp_json *json)
{
    if (report->hangs.blockages.count)
        write_blockage_json(json, &report->hangs.blockages.items[0]);
    else
        tp_json_null(json, "hang");
    tp_json_array(json, "stalled_processes");
    for (size_t i = 0; i < report->hangs.stalled.count; i++) {
        const Tpagent__Hang *hang = report->hangs.stalled.items[i]->job->hang;
        tp_json_object(json, NULL);
        tp_identity_json(json, report->hangs.stalled.items[i]);
        tp_json_uint(json, "stalled_ns", hang->time_ns - hang->since_ns);
        tp_json_uint(json, "open_launches", hang->open_launches);
        tp_json_string(json, "open_launch", hang->open_launch[0] ? hang->open_launch : NULL);
        tp_json_array(json, "threads");
        for (size_t k = 0; k < hang->n_threads; k++)
            tp_json_string(json, NULL, hang->threads[k]);
        tp_json_end_array(json);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}
