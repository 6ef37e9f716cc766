#include "converters/formats/tracks/exporter.h"

#include "converters/formats/context/describe.h"
#include "converters/knowledge/naming.h"
#include "converters/util/demangle.h"

uint32_t tp_take_text(struct tp_exporter *exporter, enum tp_tracks_text kind, char *text)
{
    uint32_t id = text ? tp_tracks_text(exporter->writer, kind, text) : 0;
    free(text);
    return id;
}

struct tp_track_group *tp_take_track(struct tp_exporter *exporter, char *name, bool nesting)
{
    struct tp_track_group *track = tp_tracks_find(exporter->writer, name, nesting);
    free(name);
    return track;
}

// Innermost first, a frame to a line.
static char *stack_text(const struct tp_call *stack)
{
    struct tp_buffer text = {0};
    for (const struct tp_call *call = stack; call; call = call->caller) {
        char *frame = tp_call_text(call, true);
        tp_buffer_printf(&text, "%s%s", frame, call->caller ? "\n" : "");
        free(frame);
    }
    return tp_buffer_take(&text);
}

static const char *call_name(struct tp_exporter *exporter, const struct tp_site *site)
{
    if (site->facts->api == TPAGENT__API__API_GRAPH_LAUNCH)
        return "graph replay";
    if (!site->kernel)
        return site->facts->call[0] ? site->facts->call : "launch";
    char *kernel = tp_demangle(site->kernel->facts->name);
    const char *name = tp_short_kernel_name(exporter->kernel_names, kernel);
    free(kernel);
    return name;
}

const struct tp_site_texts *tp_site_texts_of(struct tp_exporter *exporter, struct tp_site *site)
{
    if (!site->slot) {
        struct tp_site_texts *texts = site->slot = tp_arena_alloc(&exporter->kept, sizeof *texts);
        const struct tp_call *stack = tp_site_stack(exporter->names, site);
        texts->track = tp_take_track(
            exporter,
            tp_sprintf("Thread %u %s", site->facts->thread, site->facts->call[0] ? "waits" : "launches"),
            false);
        texts->name = tp_tracks_text(exporter->writer, TP_TRACKS_NAME, call_name(exporter, site));
        if (stack) {
            texts->line = tp_take_text(exporter, TP_TRACKS_VALUE, tp_call_text(tp_user_call(stack), true));
            texts->stack = tp_take_text(exporter, TP_TRACKS_VALUE, stack_text(stack));
        }
    }
    return site->slot;
}

struct tp_tracks_event tp_new_event(struct tp_exporter *exporter, const char *category, uint64_t start_ns,
                                    uint64_t duration_ns)
{
    return (struct tp_tracks_event){
        .category = tp_tracks_text(exporter->writer, TP_TRACKS_CATEGORY, category),
        .start_ns = (uint64_t)tp_wall_ns(exporter->process, start_ns),
        .duration_ns = duration_ns,
    };
}

static void annotate(struct tp_exporter *exporter, struct tp_tracks_event *event, const char *key,
                     bool is_number, uint64_t value)
{
    event->annotations[event->annotation_count++] =
        (struct tp_tracks_annotation){tp_tracks_text(exporter->writer, TP_TRACKS_KEY, key), is_number, value};
}

void tp_annotate_number(struct tp_exporter *exporter, struct tp_tracks_event *event, const char *key,
                        uint64_t value)
{
    annotate(exporter, event, key, true, value);
}

void tp_annotate_text(struct tp_exporter *exporter, struct tp_tracks_event *event, const char *key,
                      uint32_t text)
{
    if (text)
        annotate(exporter, event, key, false, text);
}
