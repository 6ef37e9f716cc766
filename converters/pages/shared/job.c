// The whole job, as page/job.js describes it.
#include "converters/findings/cause_text.h"
#include "converters/findings/job_text.h"
#include "converters/knowledge/places.h"
#include "converters/pages/shared/page.h"
#include "converters/render/json_parts.h"

enum {
    // Of a part. One more row sums the rest.
    MAX_CAUSES = 24,
    MAX_RESTARTS = 50,
};

static void write_causes(struct tp_json *json, const struct tp_whole_job *job, enum tp_part part)
{
    size_t count = 0;
    double rest_ns = 0;
    TP_JSON_ARRAY(json, tp_part_names[part]) {
        TP_EACH(row, job->rows.rows) {
            if (row->key.part != part || !tp_job_cause_title(&row->key) ||
                tp_has_activity(&row->key, TP_NOT_RECORDED))
                continue;
            if (++count > MAX_CAUSES) {
                rest_ns += row->sum.ns;
                continue;
            }
            TP_JSON_OBJECT(json, NULL) {
                tp_write_job_cause(json, &row->key);
                tp_write_figure(json, "time", row->sum.ns);
            }
        }
        if (count > MAX_CAUSES)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "text", tp_text("%zu more", count - MAX_CAUSES));
                tp_write_figure(json, "time", rest_ns);
            }
    }
}

void tp_write_job_cause(struct tp_json *json, const struct tp_key *key)
{
    tp_json_string(json, "text", tp_job_cause_text(key));
    tp_call_json(json, "line", tp_user_call(tp_cause_stack(key)));
}

static void write_details(struct tp_json *json, const struct tp_whole_job *job)
{
    tp_json_uint(json, "workers", job->workers);
    TP_JSON_OBJECT(json, "causes")
        TP_EACH_IN(part, tp_listed_parts, TP_PARTS)
            write_causes(json, job, *part);
    tp_json_uint(json, "restart_count", job->restarts.count);
    TP_JSON_ARRAY(json, "restarts")
        for (size_t i = 0; i < TP_MIN(job->restarts.count, (size_t)MAX_RESTARTS); i++)
            tp_json_string(json, NULL, tp_restart_text(&job->restarts.items[i], i + 1));
}

void tp_write_job(struct tp_json *json, const struct tp_whole_job *job, bool with_causes)
{
    TP_JSON_OBJECT_IF(json, "job", job->is_known) {
        tp_write_figure(json, "wall", job->wall_ns);
        tp_write_figure(json, "goodput", job->goodput);
        tp_json_bool(json, "whole", job->knows_beginning);
        tp_json_bool(json, "estimated", job->estimated_ns > 0);
        TP_JSON_OBJECT(json, "parts") {
            TP_EACH_IN(part, tp_listed_parts, TP_PARTS)
                tp_write_figure(json, tp_part_names[*part],
                                job->ns[*part] - (*part == TP_PART_OTHER ? job->unrecorded_ns : 0));
            tp_write_figure(json, "unrecorded", job->unrecorded_ns);
        }
        if (with_causes)
            write_details(json, job);
    }
}
