#include "converters/pages/shared/parts.h"

#include "converters/findings/reasons.h"
#include "converters/knowledge/naming.h"
#include "converters/knowledge/short_names.h"
#include "converters/profile/query.h"
#include "converters/render/phrases.h"

#include <math.h>
#include <stdio.h>

void tp_write_figure(struct tp_json *json, const char *key, double value)
{
    char text[32];
    if (isfinite(value))
        tp_json_raw(json, key, text, (size_t)snprintf(text, sizeof text, "%.7g", value));
    else
        tp_json_null(json, key);
}

bool tp_refer(struct tp_json *json, const char *key, struct tp_shared_list *list, const void *identity,
              size_t size, struct tp_json *entry)
{
    struct tp_map_entry *place = tp_map_put(&list->places, identity, size);
    bool is_new = !place->value;
    if (is_new)
        place->value = (void *)(uintptr_t)list->places.entries.count;
    tp_json_uint(json, key, (uintptr_t)place->value - 1);
    *entry = (struct tp_json){.out = &list->text, .after_value = list->text.size > 0};
    return is_new;
}

static void refer_to_frame(struct tp_json *json, const char *key, struct tp_shared_list *frames,
                           const struct tp_call *call, bool is_context)
{
    if (!call) {
        tp_json_null(json, key);
        return;
    }
    // A phase, a module or an operator has no file.
    const char *kind = !call->file[0] && !call->line && is_context ? "context"
                       : tp_is_user_call(call)                     ? "user"
                       : call->line                                ? "library"
                                                                   : "native";
    const uintptr_t identity[] = {(uintptr_t)call->function, (uintptr_t)call->file, (uintptr_t)call->source,
                                  call->line, (uintptr_t)kind[0]};
    struct tp_json entry;
    if (!tp_refer(json, key, frames, identity, sizeof identity, &entry))
        return;
    char *name = is_context ? tp_strdup(call->function)
                            : tp_unique_kernel_name(NULL, call->function[0] ? call->function : "?",
                                                    TP_SHORT_NAME_WIDTH);
    tp_json_object(&entry, NULL);
    tp_json_string(&entry, "name", name);
    tp_json_string(&entry, "file", call->file);
    tp_json_uint(&entry, "line", call->line);
    tp_json_string(&entry, "source", call->source);
    tp_json_string(&entry, "kind", kind);
    tp_json_end_object(&entry);
    free(name);
}

void tp_refer_to_frame(struct tp_json *json, const char *key, struct tp_shared_list *frames,
                       const struct tp_call *call)
{
    refer_to_frame(json, key, frames, call, false);
}

void tp_write_shared_list(struct tp_json *json, const char *key, struct tp_shared_list *list)
{
    tp_json_array(json, key);
    tp_json_raw(json, NULL, list->text.data, list->text.size);
    tp_json_end_array(json);
    tp_buffer_release(&list->text);
    tp_map_release(&list->places);
}

struct flame {
    struct tp_json *json;
    const struct tp_map *tracks;
    struct tp_shared_list *frames;
    bool has_context;
};

static void write_frames(const struct flame *flame, const struct tp_call *call)
{
    if (!call)
        return;
    write_frames(flame, call->caller);
    refer_to_frame(flame->json, NULL, flame->frames, call, flame->has_context);
}

static void write_stack(const struct flame *flame, const char *kernel, const struct tp_call *stack, double ns)
{
    uintptr_t track = kernel ? (uintptr_t)tp_map_get_text(flame->tracks, kernel) : 0;
    if (!track || ns <= 0)
        return;
    tp_json_object(flame->json, NULL);
    tp_json_uint(flame->json, "track", track - 1);
    tp_write_figure(flame->json, "time", ns);
    tp_json_array(flame->json, "frames");
    write_frames(flame, stack);
    tp_json_end_array(flame->json);
    tp_json_end_object(flame->json);
}

static struct tp_key by_context(struct tp_names *names, const struct tp_row *row)
{
    return (struct tp_key){.stack = tp_context_stack(names, &row->key), .kernel = row->key.kernel};
}

void tp_write_flame(struct tp_json *json, const struct tp_summary *summary, unsigned phases,
                    const struct tp_map *tracks, struct tp_shared_list *frames)
{
    struct tp_operator_profile profile = tp_profile_operators(summary);
    struct flame flame = {json, tracks, frames, profile.example != NULL};
    tp_json_string(json, "stacks_of",
                   !profile.example    ? NULL
                   : profile.steps > 0 ? "one step"
                                       : "the time with operators");
    tp_json_array(json, "stacks");
    if (flame.has_context) {
        struct tp_operator_groups groups = tp_group_operators(summary->names, &profile.all, by_context);
        for (size_t i = 0; i < groups.list.count; i++) {
            const struct tp_operator_group *group = &groups.list.items[i];
            write_stack(&flame, group->key.kernel, group->key.stack, group->sum.ns);
        }
        tp_operator_groups_release(&groups);
    } else {
        struct tp_table groups = tp_query(summary, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(stack), phases);
        for (size_t i = 0; i < groups.rows.count; i++)
            write_stack(&flame, groups.rows.items[i].key.kernel, groups.rows.items[i].key.stack,
                        groups.rows.items[i].sum.ns);
        tp_table_release(&groups);
    }
    tp_json_end_array(json);
    tp_operator_profile_release(&profile);
}

static void write_rank(struct tp_json *json, struct tp_names *names, const struct tp_rank *rank)
{
    const Tpagent__Header *header = rank->process->header;
    tp_json_object(json, NULL);
    tp_json_figure(json, "rank", header->rank < 0 ? NAN : (double)header->rank);
    tp_json_string(json, "host", header->host);
    tp_json_string(json, "gpu", rank->gpu_model);
    tp_json_string(json, "uuid", rank->gpu_uuid);
    tp_json_uint(json, "compute", rank->compute_ns);
    tp_json_uint(json, "communication", rank->communication_ns);
    tp_json_uint(json, "busy", rank->busy_ns);
    tp_json_uint(json, "idle", rank->idle_ns);
    tp_write_figure(json, "excess", rank->excess);
    tp_json_bool(json, "straggler", rank->straggler);
    tp_write_figure(json, "own", rank->member ? rank->member->step_ns - rank->member->communication_ns : NAN);
    tp_write_figure(json, "waiting", rank->member && rank->member->matched ? rank->member->waiting_ns : NAN);
    tp_json_string(json, "late", rank->late ? tp_plain(tp_explain_lateness(names, rank->late).title) : NULL);
    tp_json_end_object(json);
}

void tp_write_ranks(struct tp_json *json, struct tp_names *names, const struct tp_ranks *ranks)
{
    tp_json_array(json, "ranks");
    for (size_t i = 0; i < ranks->count; i++)
        write_rank(json, names, &ranks->items[i]);
    tp_json_end_array(json);
}
