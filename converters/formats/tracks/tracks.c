#include "converters/formats/tracks/tracks.h"

#include "converters/formats/schemas/pack.h"
#include "converters/formats/schemas/perfetto.pb-c.h"
#include "converters/util/map.h"
#include "converters/util/text.h"

enum {
    // Events are sorted in batches of this many. One that comes later still costs no more than a further
    // lane.
    BATCH_EVENTS = 1 << 15,
    // Beyond this many, a new lane takes the place of an old one, which keeps the search for a free one
    // short.
    MAX_LANES = 64,
};

// One of Perfetto's tracks.
struct lane {
    uint64_t id;
    uint64_t last_start_ns;
    // The ends of the slices that were open at last_start_ns, outermost first.
    TP_ARRAY(uint64_t) ends;
};

struct tp_track_group {
    char *name;
    bool nesting;
    TP_ARRAY(struct lane) lanes;
    size_t lanes_replaced;
};

struct tp_tracks {
    struct tp_buffer *out;
    uint32_t sequence;
    uint64_t last_track_id;
    uint64_t process_track_id;
    struct tp_map pids;
    int32_t renumbered;
    char *suffix;
    // From each name to how many of Perfetto's tracks have it.
    struct tp_map name_uses;
    struct tp_map tracks;
    struct tp_map texts[TP_TRACKS_TEXT_KINDS];
    TP_ARRAY(struct tp_tracks_event) batch;
    TP_ARRAY(uint64_t) arrows;
};

static void write_packet(struct tp_tracks *writer, Perfetto__Packet *packet)
{
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;
    trace.packet = packet;
    packet->sequence = writer->sequence;
    tp_buffer_message(writer->out, &trace.base);
}

static uint64_t write_track(struct tp_tracks *writer, Perfetto__Track *track)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    track->id = ++writer->last_track_id;
    packet.track = track;
    write_packet(writer, &packet);
    return track->id;
}

static uint64_t end_of(const struct tp_tracks_event *event)
{
    return event->start_ns + event->duration_ns;
}

static bool lane_takes(struct lane *lane, const struct tp_tracks_event *event, bool nesting)
{
    if (event->start_ns < lane->last_start_ns)
        return false;
    size_t open = lane->ends.count;
    while (open && lane->ends.items[open - 1] <= event->start_ns)
        open--;
    if (open && (!nesting || end_of(event) > lane->ends.items[open - 1]))
        return false;
    lane->ends.count = open;
    return true;
}

static struct lane *new_lane(struct tp_tracks *writer, struct tp_track_group *track)
{
    struct lane *lane = track->lanes.count < MAX_LANES
                            ? TP_APPEND(track->lanes)
                            : &track->lanes.items[track->lanes_replaced++ % MAX_LANES];
    Perfetto__Track message = PERFETTO__TRACK__INIT;
    char *name = tp_sprintf("%s%s", track->name, writer->suffix);
    struct tp_map_entry *uses = tp_map_put_text(&writer->name_uses, name);
    uses->value = (void *)((uintptr_t)uses->value + 1);
    message.name = (uintptr_t)uses->value > 1 ? tp_sprintf("%s (%zu)", name, (size_t)(uintptr_t)uses->value)
                                              : tp_strdup(name);
    message.parent = writer->process_track_id;
    lane->id = write_track(writer, &message);
    free(message.name);
    free(name);
    lane->ends.count = 0;
    return lane;
}

static struct lane *lane_for(struct tp_tracks *writer, const struct tp_tracks_event *event)
{
    struct tp_track_group *track = event->track;
    for (size_t i = 0; i < track->lanes.count; i++)
        if (lane_takes(&track->lanes.items[i], event, track->nesting))
            return &track->lanes.items[i];
    return new_lane(writer, track);
}

static uint64_t place(struct tp_tracks *writer, const struct tp_tracks_event *event)
{
    struct tp_track_group *track = event->track;
    // An instant nests in anything, so it needs no room.
    if (event->instant && track->lanes.count)
        return track->lanes.items[0].id;
    struct lane *lane = lane_for(writer, event);
    lane->last_start_ns = event->start_ns;
    TP_PUSH(lane->ends, end_of(event));
    return lane->id;
}

static void write_start(struct tp_tracks *writer, const struct tp_tracks_event *from, uint64_t lane)
{
    Perfetto__Event event = PERFETTO__EVENT__INIT;
    event.type =
        from->instant ? PERFETTO__EVENT_TYPE__EVENT_TYPE_INSTANT : PERFETTO__EVENT_TYPE__EVENT_TYPE_BEGIN;
    event.track = lane;
    event.name = from->name;
    event.categories = (uint64_t[]){from->category};
    event.n_categories = 1;

    Perfetto__Annotation annotations[TP_TRACKS_ANNOTATIONS];
    Perfetto__Annotation *pointers[TP_TRACKS_ANNOTATIONS];
    event.annotations = pointers;
    event.n_annotations = from->annotation_count;
    for (size_t i = 0; i < from->annotation_count; i++) {
        annotations[i] = (Perfetto__Annotation)PERFETTO__ANNOTATION__INIT;
        annotations[i].name = from->annotations[i].key;
        annotations[i].value_case = from->annotations[i].is_number ? PERFETTO__ANNOTATION__VALUE_NUMBER
                                                                   : PERFETTO__ANNOTATION__VALUE_TEXT;
        // The two cases share their storage.
        annotations[i].number = from->annotations[i].value;
        pointers[i] = &annotations[i];
    }

    writer->arrows.count = 0;
    for (uint32_t i = 0; i < from->arrow_count; i++)
        TP_PUSH(writer->arrows, from->first_arrow + i);
    event.flows_out = event.flows_in = writer->arrows.items;
    *(from->instant ? &event.n_flows_out : &event.n_flows_in) = from->arrow_count;

    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    packet.timestamp = from->start_ns;
    packet.sequence_flags = PERFETTO__SEQUENCE_FLAG__SEQUENCE_FLAG_NEEDS_STATE;
    packet.event = &event;
    write_packet(writer, &packet);
}

static void write_end(struct tp_tracks *writer, const struct tp_tracks_event *from, uint64_t lane)
{
    Perfetto__Event event = PERFETTO__EVENT__INIT;
    event.type = PERFETTO__EVENT_TYPE__EVENT_TYPE_END;
    event.track = lane;
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    packet.timestamp = end_of(from);
    packet.event = &event;
    write_packet(writer, &packet);
}

static int outer_first(const void *left, const void *right)
{
    const struct tp_tracks_event *a = left;
    const struct tp_tracks_event *b = right;
    int order = TP_COMPARE(a->start_ns, b->start_ns);
    order = order ? order : TP_COMPARE(b->duration_ns, a->duration_ns);
    return order ? order : TP_COMPARE(a->depth, b->depth);
}

// Perfetto sorts by time and keeps the file's order among equal times, which this order makes the right one.
static void write_batch(struct tp_tracks *writer)
{
    TP_SORT(writer->batch, outer_first);
    for (size_t i = 0; i < writer->batch.count; i++) {
        const struct tp_tracks_event *event = &writer->batch.items[i];
        uint64_t lane = place(writer, event);
        write_start(writer, event, lane);
        if (!event->instant)
            write_end(writer, event, lane);
    }
    writer->batch.count = 0;
}

void tp_tracks_add(struct tp_tracks *writer, const struct tp_tracks_event *event)
{
    TP_PUSH(writer->batch, *event);
    if (writer->batch.count == BATCH_EVENTS)
        write_batch(writer);
}

static void free_track(void *value)
{
    struct tp_track_group *track = value;
    for (size_t i = 0; i < track->lanes.count; i++)
        free(track->lanes.items[i].ends.items);
    free(track->lanes.items);
    free(track->name);
    free(track);
}

struct tp_track_group *tp_tracks_find(struct tp_tracks *writer, const char *name, bool nesting)
{
    struct tp_map_entry *entry = tp_map_put_text(&writer->tracks, name);
    if (!entry->value) {
        struct tp_track_group track = {.name = tp_valid_utf8(name), .nesting = nesting};
        entry->value = tp_memdup(&track, sizeof track);
    }
    return entry->value;
}

// Hosts and containers repeat pids, and Perfetto would take two such processes for one.
static int32_t unused_pid(struct tp_tracks *writer, uint32_t wanted)
{
    enum {
        ABOVE_LINUX_PIDS = 1 << 22,
    };
    bool usable =
        wanted > 0 && wanted < ABOVE_LINUX_PIDS && tp_map_add(&writer->pids, &wanted, sizeof wanted);
    return usable ? (int32_t)wanted : ABOVE_LINUX_PIDS + writer->renumbered++;
}

void tp_tracks_begin_process(struct tp_tracks *writer, uint32_t pid, const char *name, const char *suffix)
{
    write_batch(writer);
    free(writer->suffix);
    writer->suffix = tp_strdup(suffix);
    tp_map_free(&writer->tracks, free_track);
    Perfetto__Process process = PERFETTO__PROCESS__INIT;
    process.pid = unused_pid(writer, pid);
    process.name = tp_valid_utf8(name);
    Perfetto__Track track = PERFETTO__TRACK__INIT;
    track.process = &process;
    writer->process_track_id = write_track(writer, &track);
    free(process.name);
}

static void free_texts(struct tp_tracks *writer)
{
    for (size_t kind = 0; kind < TP_TRACKS_TEXT_KINDS; kind++)
        tp_map_release(&writer->texts[kind]);
}

void tp_tracks_forget_texts(struct tp_tracks *writer)
{
    write_batch(writer);
    free_texts(writer);
    writer->sequence++;
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    packet.sequence_flags = PERFETTO__SEQUENCE_FLAG__SEQUENCE_FLAG_STATE_CLEARED;
    write_packet(writer, &packet);
}

uint32_t tp_tracks_text(struct tp_tracks *writer, enum tp_tracks_text kind, const char *text)
{
    struct tp_map_entry *entry = tp_map_put_text(&writer->texts[kind], text);
    if (entry->value)
        return (uint32_t)(uintptr_t)entry->value;
    entry->value = (void *)(uintptr_t)writer->texts[kind].entries.count;

    Perfetto__Text message = PERFETTO__TEXT__INIT;
    message.id = (uintptr_t)entry->value;
    message.text = tp_valid_utf8(text);
    Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
    Perfetto__Text **fields[TP_TRACKS_TEXT_KINDS] = {
        [TP_TRACKS_CATEGORY] = &interned.category,
        [TP_TRACKS_NAME] = &interned.event_name,
        [TP_TRACKS_KEY] = &interned.annotation_name,
        [TP_TRACKS_VALUE] = &interned.annotation_value,
    };
    *fields[kind] = &message;
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    packet.interned = &interned;
    write_packet(writer, &packet);
    free(message.text);
    return (uint32_t)message.id;
}

struct tp_tracks *tp_tracks_new(struct tp_buffer *out)
{
    struct tp_tracks *writer = tp_alloc(1, sizeof *writer);
    writer->out = out;
    // Perfetto's own service writes as sequence 1.
    writer->sequence = 1;
    return writer;
}

void tp_tracks_free(struct tp_tracks *writer)
{
    write_batch(writer);
    free_texts(writer);
    tp_map_free(&writer->tracks, free_track);
    tp_map_release(&writer->pids);
    tp_map_release(&writer->name_uses);
    free(writer->suffix);
    free(writer->batch.items);
    free(writer->arrows.items);
    free(writer);
}
