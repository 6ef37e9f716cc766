#include "agent/writer/locations.h"

#include "agent/writer/batch.h"

#include <stdlib.h>

static struct tp_bytes pending;

static struct tp_definition **pending_definitions(size_t *count)
{
    *count = pending.size / sizeof(void *);
    return (struct tp_definition **)pending.data;
}

void tp_locations_write_later(const struct tp_definition *definition)
{
    tp_bytes_append(&pending, (const void *)&definition, sizeof(void *));
    if (pending.failed)
        tp_batch_spoil();
}

void tp_locations_mark_pending(void)
{
    size_t count;
    struct tp_definition **definitions = pending_definitions(&count);
    for (size_t i = 0; i < count; i++)
        tp_definition_mark(definitions[i]);
}

void tp_locations_drop_pending(void)
{
    tp_bytes_clear(&pending);
}

static char *file_of(struct tp_location_fields *location)
{
    return location->texts + strlen(location->texts) + 1;
}

static int compare_files(struct tp_location_fields *a, struct tp_location_fields *b)
{
    if (a->frame.file_hash != b->frame.file_hash)
        return a->frame.file_hash < b->frame.file_hash ? -1 : 1;
    return a->native != b->native ? a->native - b->native : strcmp(file_of(a), file_of(b));
}

static int by_file_and_position(const void *left, const void *right)
{
    struct tp_location_fields *a = *(struct tp_location_fields *const *)left;
    struct tp_location_fields *b = *(struct tp_location_fields *const *)right;
    int order = compare_files(a, b);
    return order ? order : (a->frame.position > b->frame.position) - (a->frame.position < b->frame.position);
}

static void look_up(struct tp_definition *const *definitions, size_t definition_count)
{
    struct tp_location_fields **locations =
        (struct tp_location_fields **)malloc(definition_count * sizeof(void *) + 1);
    size_t count = 0;
    for (size_t i = 0; locations && i < definition_count; i++) {
        struct tp_location_fields *location = tp_payload(definitions[i]);
        if (!location->looked_up)
            locations[count++] = location;
        location->looked_up = true;
    }
    if (count)
        qsort((void *)locations, count, sizeof(void *), by_file_and_position);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_files(locations[first], locations[end]) == 0)
            end++;
        (locations[first]->native ? tp_find_symbols : tp_find_source_lines)(file_of(locations[first]),
                                                                            locations + first, end - first);
    }
    free((void *)locations);
}

void tp_locations_write_pending(void)
{
    size_t count;
    struct tp_definition **definitions = pending_definitions(&count);
    look_up(definitions, count);
    for (size_t i = 0; i < count; i++) {
        struct tp_location_fields *found = tp_payload(definitions[i]);
        char *detail = found->detail ? found->detail : "";
        Tpagent__Location location = TPAGENT__LOCATION__INIT;
        location.id = definitions[i]->entry.id;
        location.file = file_of(found);
        if (found->native) {
            location.function = detail;
            location.offset = found->frame.position;
        } else {
            location.function = found->texts;
            location.line = (uint32_t)found->frame.position;
            location.source = detail;
        }
        TP_BATCH_DEFINE(locations, &location);
    }
    tp_locations_drop_pending();
}
