// Events wait in a batch, which is sorted by time. Each then goes to the first lane of its track in which it
// nests. A text is written once, when it gets its id, and so comes before the events that use it.
#include "converters/formats/tracks/tracks.h"

#include "converters/formats/context/describe.h"
#include "converters/formats/format.h"
#include "converters/formats/schemas/perfetto.pb-c.h"

enum {
    // Events are sorted in batches of this many. One that comes later costs no more than a further lane.
    BATCH_EVENTS = 1 << 15,
    // Beyond this many, a new lane replaces an old one, which keeps the search for a free one short.
    MAX_LANES = 64,
    // Of one event.
    MAX_ANNOTATIONS = 20,
    ABOVE_LINUX_PIDS = 1 << 22,
};

enum text_kind {
    CATEGORY,
    NAME,
    KEY,
    VALUE,
};

// A third of the size of its message, since a batch holds half a million. key is the id of a text.
struct tp_tracks_annotation {
    uint32_t key;
    Perfetto__Annotation__ValueCase kind;
    uint64_t value;
};

// One of Perfetto's tracks.
struct lane {
    uint64_t id;
    uint64_t last_start_ns;
    // The ends of the slices that were open at last_start_ns, outermost first.
    TP_ARRAY(uint64_t) ends;
};

struct tp_track {
    char *name;
    bool nesting;
    TP_ARRAY(struct lane) lanes;
    size_t lanes_replaced;
};

// Fills in the packet's base and its sequence.
static void write_packet(struct tp_tracks *tracks, Perfetto__Packet *packet)
{
    packet->base.descriptor = &perfetto__packet__descriptor;
    // Perfetto's own service writes as sequence 1.
    packet->sequence = 1 + tracks->sequences;
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;
    trace.packet = packet;
    tp_buffer_message(tracks->out, &trace.base);
}

static uint64_t write_track(struct tp_tracks *tracks, Perfetto__Track *track)
{
    track->base.descriptor = &perfetto__track__descriptor;
    track->id = ++tracks->last_track_id;
    write_packet(tracks, &(Perfetto__Packet){.track = track});
    return track->id;
}

static uint64_t end_of(const struct tp_tracks_event *event)
{
    return event->start_ns + event->duration_ns;
}

static bool lane_takes(struct lane *lane, const struct tp_tracks_event *event)
{
    if (event->start_ns < lane->last_start_ns)
        return false;
    size_t open = lane->ends.count;
    while (open && lane->ends.items[open - 1] <= event->start_ns)
        open--;
    if (open && (!event->track->nesting || end_of(event) > lane->ends.items[open - 1]))
        return false;
    lane->ends.count = open;
    return true;
}

static struct lane *lane_for(struct tp_tracks *tracks, const struct tp_tracks_event *event)
{
    struct tp_track *track = event->track;
    TP_EACH(lane, track->lanes)
        if (lane_takes(lane, event))
            return lane;
    struct lane *lane = track->lanes.count < MAX_LANES
                            ? TP_APPEND(track->lanes)
                            : &track->lanes.items[track->lanes_replaced++ % MAX_LANES];
    size_t *uses = tp_map_value(&tracks->name_uses, track->name, strlen(track->name), sizeof *uses);
    TP_FREED char *name = ++*uses > 1 ? tp_sprintf("%s (%zu)", track->name, *uses) : tp_strdup(track->name);
    lane->id = write_track(tracks, &(Perfetto__Track){.name = name, .parent = tracks->process_track_id});
    lane->ends.count = 0;
    return lane;
}

// Returns the id of its lane.
static uint64_t place(struct tp_tracks *tracks, const struct tp_tracks_event *event)
{
    // An instant nests in anything, so it needs no room.
    if (event->instant && event->track->lanes.count)
        return event->track->lanes.items[0].id;
    struct lane *lane = lane_for(tracks, event);
    lane->last_start_ns = event->start_ns;
    TP_PUSH(lane->ends, end_of(event));
    return lane->id;
}

static void write_start(struct tp_tracks *tracks, const struct tp_tracks_event *from, uint64_t lane)
{
    Perfetto__Event event = PERFETTO__EVENT__INIT;
    event.type =
        from->instant ? PERFETTO__EVENT_TYPE__EVENT_TYPE_INSTANT : PERFETTO__EVENT_TYPE__EVENT_TYPE_BEGIN;
    event.track = lane;
    event.name = from->name;
    event.categories = (uint64_t[]){from->category};
    event.n_categories = 1;

    Perfetto__Annotation annotations[MAX_ANNOTATIONS], *pointers[MAX_ANNOTATIONS];
    for (size_t i = 0; i < from->annotation_count; i++) {
        struct tp_tracks_annotation kept = tracks->annotations.items[from->first_annotation + i];
        // A number and the id of a text share their storage.
        annotations[i] = (Perfetto__Annotation){PROTOBUF_C_MESSAGE_INIT(&perfetto__annotation__descriptor),
                                                kept.key, kept.kind, .number = kept.value};
        pointers[i] = &annotations[i];
    }
    event.annotations = pointers;
    event.n_annotations = from->annotation_count;

    tracks->arrows.count = 0;
    for (uint32_t i = 0; i < from->arrow_count; i++)
        TP_PUSH(tracks->arrows, from->first_arrow + i);
    event.flows_out = event.flows_in = tracks->arrows.items;
    *(from->instant ? &event.n_flows_out : &event.n_flows_in) = from->arrow_count;

    write_packet(tracks,
                 &(Perfetto__Packet){.timestamp = from->start_ns,
                                     .event = &event,
                                     .sequence_flags = PERFETTO__SEQUENCE_FLAG__SEQUENCE_FLAG_NEEDS_STATE});
}

static int outer_first(const void *left, const void *right)
{
    const struct tp_tracks_event *a = left, *b = right;
    int order = TP_COMPARE(a->start_ns, b->start_ns);
    order = order ? order : TP_COMPARE(b->duration_ns, a->duration_ns);
    return order ? order : TP_COMPARE(a->depth, b->depth);
}

// Perfetto sorts by time and keeps the file's order among equal times, which this order makes the right one.
static void write_batch(struct tp_tracks *tracks)
{
    TP_SORT(tracks->batch, outer_first);
    Perfetto__Event end = PERFETTO__EVENT__INIT;
    end.type = PERFETTO__EVENT_TYPE__EVENT_TYPE_END;
    TP_EACH(event, tracks->batch) {
        end.track = place(tracks, event);
        write_start(tracks, event, end.track);
        if (!event->instant)
            write_packet(tracks, &(Perfetto__Packet){.timestamp = end_of(event), .event = &end});
    }
    tracks->batch.count = tracks->annotations.count = 0;
}

static uint32_t text_id(struct tp_tracks *tracks, enum text_kind kind, const char *text)
{
    struct tp_map_entry *entry = tp_map_put_text(&tracks->texts[kind], text);
    if (!entry->value) {
        entry->value = (void *)(uintptr_t)tracks->texts[kind].entries.count;
        TP_FREED char *valid = tp_valid_utf8(text);
        Perfetto__Text message = PERFETTO__TEXT__INIT;
        message.id = (uintptr_t)entry->value;
        message.text = valid;
        Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
        Perfetto__Text **fields[] = {[CATEGORY] = &interned.category,
                                     [NAME] = &interned.event_name,
                                     [KEY] = &interned.annotation_name,
                                     [VALUE] = &interned.annotation_value};
        *fields[kind] = &message;
        write_packet(tracks, &(Perfetto__Packet){.interned = &interned});
    }
    return (uint32_t)(uintptr_t)entry->value;
}

uint32_t tp_tracks_name(struct tp_tracks *tracks, const char *text)
{
    return text ? text_id(tracks, NAME, text) : 0;
}

uint32_t tp_tracks_value(struct tp_tracks *tracks, const char *text)
{
    return text ? text_id(tracks, VALUE, text) : 0;
}

struct tp_tracks_event *tp_tracks_add(struct tp_tracks *tracks, struct tp_track *track, const char *category,
                                      const char *name, uint64_t start_ns, uint64_t duration_ns)
{
    if (tracks->batch.count == BATCH_EVENTS)
        write_batch(tracks);
    struct tp_tracks_event *event = TP_APPEND(tracks->batch);
    event->track = track;
    event->category = text_id(tracks, CATEGORY, category);
    event->name = tp_tracks_name(tracks, name);
    event->start_ns = (uint64_t)tp_wall_ns(tracks->process, start_ns);
    event->duration_ns = duration_ns;
    event->first_annotation = (uint32_t)tracks->annotations.count;
    return event;
}

static void annotate(struct tp_tracks *tracks, const char *key, Perfetto__Annotation__ValueCase kind,
                     uint64_t value)
{
    TP_PUSH(tracks->annotations, (struct tp_tracks_annotation){text_id(tracks, KEY, key), kind, value});
    tracks->batch.items[tracks->batch.count - 1].annotation_count++;
}

void tp_tracks_number(struct tp_tracks *tracks, const char *key, uint64_t number)
{
    annotate(tracks, key, PERFETTO__ANNOTATION__VALUE_NUMBER, number);
}

void tp_tracks_label(struct tp_tracks *tracks, const char *key, uint32_t value)
{
    if (value)
        annotate(tracks, key, PERFETTO__ANNOTATION__VALUE_TEXT, value);
}

struct tp_track *tp_tracks_find(struct tp_tracks *tracks, bool nesting, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    TP_FREED char *name = tp_vsprintf(format, values);
    va_end(values);
    struct tp_track *track = tp_map_value(&tracks->tracks, name, strlen(name), sizeof *track);
    if (!track->name) {
        TP_FREED char *valid = tp_valid_utf8(name);
        *track = (struct tp_track){.name = tp_sprintf("%s%s", valid, tracks->suffix), .nesting = nesting};
    }
    return track;
}

static void release_track(void *value)
{
    struct tp_track *track = value;
    TP_EACH(lane, track->lanes)
        free(lane->ends.items);
    free(track->lanes.items);
    free(track->name);
}

static void end_process(struct tp_tracks *tracks)
{
    write_batch(tracks);
    tp_map_free(&tracks->tracks, release_track);
    free(tracks->suffix);
}

void tp_tracks_begin_process(struct tp_tracks *tracks, const struct tp_process *process, bool is_alone)
{
    end_process(tracks);
    int32_t rank = process->header->rank;
    uint32_t pid = process->header->pid;
    tracks->process = process;
    if (is_alone)
        tracks->suffix = tp_strdup("");
    else
        tracks->suffix = rank >= 0 ? tp_sprintf(", rank %d", rank) : tp_sprintf(", pid %u", pid);

    // Hosts and containers repeat pids, and Perfetto would take two such processes for one.
    bool is_unused = pid > 0 && pid < ABOVE_LINUX_PIDS && tp_map_add(&tracks->pids, &pid, sizeof pid);
    TP_FREED char *title = tp_describe_process(process->header, "");
    Perfetto__Process message = PERFETTO__PROCESS__INIT;
    message.pid = is_unused ? (int32_t)pid : ABOVE_LINUX_PIDS + tracks->renumbered++;
    message.name = tp_valid_utf8(title);
    tracks->process_track_id = write_track(tracks, &(Perfetto__Track){.process = &message});
    free(message.name);
}

static void forget_texts(struct tp_tracks *tracks)
{
    for (size_t kind = 0; kind < TP_COUNT(tracks->texts); kind++)
        tp_map_release(&tracks->texts[kind]);
}

void tp_tracks_begin_sequence(struct tp_tracks *tracks)
{
    write_batch(tracks);
    forget_texts(tracks);
    tracks->sequences++;
    write_packet(tracks,
                 &(Perfetto__Packet){.sequence_flags = PERFETTO__SEQUENCE_FLAG__SEQUENCE_FLAG_STATE_CLEARED});
}

void tp_tracks_release(struct tp_tracks *tracks)
{
    end_process(tracks);
    forget_texts(tracks);
    tp_map_release(&tracks->pids);
    tp_map_release(&tracks->name_uses);
    free(tracks->batch.items);
    free(tracks->annotations.items);
    free(tracks->arrows.items);
}
