#include "converters/pages/shared/page.h"

#include "converters/findings/profile_findings.h"
#include "converters/util/output.h"

extern const char tp_embedded_template[], tp_embedded_style[], tp_embedded_shared_scripts[];

// The key of a frame in its list, where its value is its name.
struct frame {
    const char *function;
    const char *file;
    const char *source;
    const char *kind;
    uint64_t line;
};

// Copies the text with a replacement for its next marker. Returns what follows that, or NULL without one.
static const char *replace_next(struct tp_buffer *out, const char *text, const char *marker,
                                const char *replacement)
{
    const char *found = strstr(text, marker);
    tp_buffer_add(out, text, found ? (size_t)(found - text) : strlen(text));
    tp_buffer_text(out, found ? replacement : "");
    return found ? found + strlen(marker) : NULL;
}

bool tp_write_page(const char *path, const char *style, const char *scripts, const char *json)
{
    struct tp_output *output = tp_output_open(path, 0);
    if (!output)
        return false;
    struct tp_buffer *out = tp_output_buffer(output);
    const char *rest = replace_next(out, tp_embedded_template, "@STYLE@", tp_embedded_style);
    tp_buffer_text(out, style);
    rest = replace_next(out, rest, "@DATA@", "");
    // Inside a script element only "<" can end the text or begin a comment, and JSON has it only in strings.
    while (json)
        json = replace_next(out, json, "<", "\\u003c");
    rest = replace_next(out, rest, "@SCRIPT@", tp_embedded_shared_scripts);
    tp_buffer_text(out, scripts);
    tp_buffer_text(out, rest);
    return tp_output_commit(output);
}

void tp_write_figure(struct tp_json *json, const char *key, double value)
{
    char text[32];
    if (isfinite(value))
        tp_json_raw(json, key, text, (size_t)snprintf(text, sizeof text, "%.7g", value));
    else
        tp_json_null(json, key);
}

size_t tp_place_in(struct tp_map *list, const void *key, size_t size)
{
    const struct tp_map_entry *entry = tp_map_put(list, key, size);
    return (size_t)(entry - list->entries.items);
}

// In a stack with context, a phase, a module or an operator is a frame without a file.
static size_t place_of_frame(struct tp_map *frames, const struct tp_call *call, bool with_context)
{
    const char *kind = call->line ? "library" : "native";
    if (with_context && !call->file[0] && !call->line)
        kind = "context";
    else if (tp_is_user_call(call))
        kind = "user";
    const struct tp_call *shown = tp_shown_call(call);
    struct frame frame = {shown->function, shown->file, shown->source, kind, shown->line};
    size_t place = tp_place_in(frames, &frame, sizeof frame);
    void **name = &frames->entries.items[place].value;
    if (!*name && (with_context || shown != call))
        *name = (void *)shown->function;
    else if (!*name)
        *name = (void *)tp_temporary(
            tp_unique_kernel_name(NULL, call->function[0] ? call->function : "?", TP_SHORT_NAME_WIDTH));
    return place;
}

void tp_refer_to_frame(struct tp_json *json, const char *key, struct tp_map *frames,
                       const struct tp_call *call)
{
    if (call)
        tp_json_uint(json, key, place_of_frame(frames, call, false));
    else
        tp_json_null(json, key);
}

void tp_write_frames(struct tp_json *json, const struct tp_map *frames)
{
    TP_JSON_ARRAY(json, "frames")
        TP_EACH(entry, frames->entries) {
            const struct frame *frame = (const void *)entry->key;
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "name", entry->value);
                tp_json_string(json, "file", frame->file);
                tp_json_uint(json, "line", frame->line);
                tp_json_string(json, "source", frame->source);
                tp_json_string(json, "kind", frame->kind);
            }
        }
}

static void write_stack(struct tp_json *json, struct tp_map *frames, const struct tp_call *call,
                        bool with_context)
{
    if (!call)
        return;
    write_stack(json, frames, call->caller, with_context);
    tp_json_uint(json, NULL, place_of_frame(frames, call, with_context));
}

static struct tp_key by_context(struct tp_names *names, const struct tp_row *row)
{
    return (struct tp_key){.stack = tp_context_stack(names, &row->key), .kernel = row->key.kernel};
}

void tp_write_flame(struct tp_json *json, const struct tp_summary *summary, unsigned stages,
                    const struct tp_map *tracks, struct tp_map *frames)
{
    TP_SCOPED(tp_operator_profile) profile = tp_profile_operators(summary);
    bool with_context = profile.example != NULL;
    TP_SCOPED(tp_table) stacks = {0};
    if (with_context) {
        stacks = tp_table_group(&profile.storage, summary->names, by_context);
        tp_table_sort(&stacks);
    } else {
        stacks = tp_query(summary, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(stack), stages);
    }
    const char *covered = profile.steps > 0 ? "one step" : "the time with operators";
    tp_json_string(json, "stacks_of", with_context ? covered : NULL);
    TP_JSON_ARRAY(json, "stacks")
        TP_EACH(row, stacks.rows) {
            const size_t *track = row->key.kernel ? tp_map_get_text(tracks, row->key.kernel) : NULL;
            if (!track || row->sum.ns <= 0)
                continue;
            TP_JSON_OBJECT(json, NULL) {
                tp_json_uint(json, "track", *track);
                tp_write_figure(json, "time", row->sum.ns);
                TP_JSON_ARRAY(json, "frames")
                    write_stack(json, frames, row->key.stack, with_context);
            }
        }
}

void tp_write_ranks(struct tp_json *json, struct tp_names *names, const struct tp_ranks *ranks)
{
    TP_JSON_ARRAY(json, "ranks")
        TP_EACH(rank, *ranks) {
            const Tpagent__Header *header = rank->process->header;
            const struct tp_member *member = rank->member;
            TP_JSON_OBJECT(json, NULL) {
                tp_json_figure(json, "rank", header->rank < 0 ? NAN : (double)header->rank);
                tp_json_string(json, "host", header->host);
                tp_json_string(json, "gpu", rank->gpu_model);
                tp_json_string(json, "uuid", rank->gpu_uuid);
                tp_json_uint(json, "compute", rank->compute_ns);
                tp_json_uint(json, "communication", rank->activity.communication_ns);
                tp_json_uint(json, "busy", rank->activity.busy_ns);
                tp_json_uint(json, "idle", rank->activity.idle_ns);
                tp_write_figure(json, "excess", rank->excess);
                tp_json_bool(json, "straggler", rank->straggler);
                tp_write_figure(json, "own", member ? member->step_ns - member->communication_ns : NAN);
                tp_write_figure(json, "waiting", member && member->matched ? member->waiting_ns : NAN);
                tp_json_string(json, "late",
                               rank->late ? tp_plain(tp_explain_lateness(names, rank->late).title) : NULL);
            }
        }
}

void tp_write_load(struct tp_json *json, const struct tp_load_figures *load)
{
    for (size_t unit = 0; unit < TP_LOAD_UNITS; unit++) {
        TP_FREED char *key = tp_sprintf("%ss", tp_load_unit_names[unit]);
        if (!isnan(load->mean[unit]))
            tp_write_figure(json, key, load->mean[unit]);
    }
}

void tp_write_kinds(struct tp_json *json, const struct tp_kind_profiles *kinds, bool with_ledgers)
{
    TP_JSON_ARRAY(json, "kinds")
        TP_EACH(kind, kinds->list)
            TP_JSON_OBJECT(json, NULL) {
                const struct tp_step_profile *steps = &kind->steps;
                tp_json_string(json, "name", steps->kind);
                tp_json_bool(json, "beside", kind->beside);
                tp_json_uint(json, "count", tp_counted_steps(steps));
                tp_write_figure(json, "mean", steps->durations.count ? steps->mean_ns : NAN);
                tp_write_load(json, &kind->load);
                if (with_ledgers)
                    TP_JSON_OBJECT(json, "entries")
                        for (size_t entry = 0; steps->has_ledger && entry < TP_ENTRIES; entry++)
                            tp_write_figure(json, tp_entry_names[entry], tp_known_entry_ns(steps->ns, entry));
            }
}
