// The whole job and its slow steps: a line in every report, and all of both in JSON.
#include "converters/findings/job_text.h"
#include "converters/findings/phrase.h"
#include "converters/report/view.h"

static void cause_json(struct tp_json *json, const struct tp_key *key)
{
    tp_json_string(json, "cause", key->cause ? tp_cause_names[key->cause] : NULL);
    tp_json_string(json, "activity", tp_job_cause_title(key));
    tp_json_string(json, "text", tp_job_cause_text(key));
    tp_json_bool(json, "inferred", key->inferred);
    const struct tp_call *stack = tp_cause_stack(key);
    tp_path_json(json, tp_user_call(stack), tp_place_of(stack).library);
}

static void parts_json(struct tp_json *json, const struct tp_whole_job *job)
{
    TP_JSON_ARRAY(json, "parts")
        TP_EACH_IN(part, tp_listed_parts, TP_PARTS)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "name", tp_part_names[*part]);
                tp_json_uint(json, "ns", tp_whole(job->ns[*part]));
                TP_JSON_ARRAY(json, "causes")
                    TP_EACH(row, job->rows.rows)
                        if (row->key.part == *part)
                            TP_JSON_OBJECT(json, NULL) {
                                tp_json_uint(json, "ns", tp_whole(row->sum.ns));
                                cause_json(json, &row->key);
                            }
            }
}

void tp_whole_job_json(struct tp_json *json, const char *key, const struct tp_whole_job *job)
{
    TP_JSON_OBJECT_IF(json, key, job->is_known) {
        tp_json_uint(json, "wall_ns", tp_whole(job->wall_ns));
        tp_json_figure(json, "goodput", job->goodput);
        tp_json_bool(json, "from_process_start", job->knows_beginning);
        tp_json_uint(json, "unrecorded_ns", tp_whole(job->unrecorded_ns));
        tp_json_uint(json, "estimated_ns", tp_whole(job->estimated_ns));
        tp_json_uint(json, "workers", job->workers);
        parts_json(json, job);
        TP_JSON_ARRAY(json, "restarts")
            TP_EACH(restart, job->restarts)
                TP_JSON_OBJECT(json, NULL) {
                    tp_json_figure(json, "at_ns", restart->at_ns);
                    tp_json_figure(json, "lost_ns", restart->lost_ns);
                    tp_json_figure(json, "down_ns", restart->down_ns);
                    tp_json_figure(json, "unsaved_ns", restart->unsaved_ns);
                    tp_json_string(json, "failed_process",
                                   restart->failed ? restart->failed->header->process : NULL);
                }
    }
}

static void event_json(struct tp_json *json, const struct tp_tail_event *event)
{
    TP_JSON_OBJECT(json, NULL) {
        tp_json_uint(json, "step", event->key.step);
        tp_json_string(json, "kind", event->key.step_kind);
        tp_json_string(json, "process", event->process->header->process);
        tp_optional_int(json, "rank", event->process->header->rank >= 0, event->process->header->rank);
        tp_json_int(json, "start_wall_ns", event->start_wall_ns);
        tp_json_uint(json, "duration_ns", tp_whole(event->ns + event->usual_ns));
        tp_json_uint(json, "ns", tp_whole(event->ns));
        tp_json_uint(json, "other_ranks", event->followers);
        tp_json_string(json, "text", tp_job_cause_text(&event->key));
    }
}

void tp_tail_json(struct tp_json *json, const struct tp_tail_profile *tail)
{
    TP_JSON_ARRAY(json, "slow_steps")
        TP_EACH(cause, tail->causes)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "part", tp_part_names[cause->key.part]);
                tp_json_uint(json, "count", tp_whole(cause->count));
                tp_json_uint(json, "ns", tp_whole(cause->ns));
                tp_json_uint(json, "longest_ns", tp_whole(cause->longest_ns));
                tp_optional_int(json, "every_steps", cause->every_steps, (int64_t)cause->every_steps);
                tp_json_figure(json, "every_ns", cause->every_ns ? cause->every_ns : NAN);
                tp_optional_int(json, "first_rank", cause->first,
                                cause->first ? cause->first->header->rank : 0);
                cause_json(json, &cause->key);
                TP_JSON_ARRAY(json, "steps")
                    TP_EACH(event, cause->events)
                        event_json(json, *event);
            }
    tp_json_uint(json, "dropped_slow_steps", tail->dropped);
}

void tp_write_job_line(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_whole_job *job = &report->whole_job;
    if (!job->is_known)
        return;
    tp_page_line(page, TP_STYLE_PLAIN, "%s", tp_whole_job_text(job));
    TP_EACH(cause, job->tail.causes) {
        if (cause->key.part != TP_PART_STALL)
            continue;
        const char *period = tp_period_text(cause);
        tp_page_line(page, TP_STYLE_PLAIN, "  Of the stalls, %s in %s step%s%s: %s. '--by step' lists all.",
                     tp_duration_figure(cause->ns).text, tp_count_figure(tp_whole(cause->count)).text,
                     tp_plural(tp_whole(cause->count)), tp_prefixed(", ", period),
                     tp_job_cause_text(&cause->key));
        break;
    }
}

void tp_write_tail(const struct tp_report *report, size_t top, struct tp_page *page)
{
    const struct tp_tail_profile *tail = &report->whole_job.tail;
    if (!report->whole_job.is_known)
        return;
    struct tp_sheet sheet = {.page = page, .top = top};
    tp_sheet_begin(&sheet, NULL);
    TP_EACH(cause, tail->causes) {
        if (!tp_sheet_top_row(&sheet, cause->ns))
            continue;
        const struct tp_key *key = &cause->key;
        const struct tp_tail_event *longest = cause->events.items[0];
        TP_EACH(event, cause->events)
            longest = (*event)->ns > longest->ns ? *event : longest;
        const char *title = tp_job_cause_title(key);
        bool is_stall = key->part == TP_PART_STALL;
        tp_sheet_text(&sheet, "Slow steps by cause", NULL,
                      is_stall || !title ? title : tp_text("%s (no stall)", title));
        tp_sheet_count(&sheet, "Steps", NULL, tp_whole(cause->count));
        tp_sheet_mean_duration(&sheet, "Extra time", NULL, cause->ns);
        tp_sheet_mean_duration(&sheet, "Each", NULL, cause->ns / cause->count);
        tp_sheet_mean_duration(&sheet, "Longest", NULL, longest->ns);
        tp_sheet_count(&sheet, "In step", NULL, longest->key.step);
        tp_sheet_figure(&sheet, "Period", NULL, 0, tp_period_text(cause) ? tp_period_text(cause) : "-");
        const char *text = tp_job_cause_text(key), *first = tp_first_rank_text(cause);
        sheet.row.remark = tp_unless_empty(
            tp_concat(title && strcmp(text, title) == 0 ? "" : text, ". ", first ? first : ""));
        sheet.row.details[0] = tp_source_text(tp_user_call(tp_cause_stack(key)));
    }
    if (sheet.hidden)
        sheet.notes[0] = tp_text("%zu more, with %s. 'tpagent report --top 0' shows all.", sheet.hidden,
                                 tp_duration_figure(sheet.hidden_ns).text);
    if (tail->dropped)
        sheet.notes[1] = tp_text("The agent dropped the samples of %s slow step%s, to limit their rate.",
                                 tp_count_figure(tail->dropped).text, tp_plural(tail->dropped));
    tp_sheet_end(&sheet);
    if (!tail->causes.count)
        tp_page_line(page, TP_STYLE_PLAIN, "No step was slow for its kind and size.");
    tp_page_blank(page);
}
