// The parts of their data that both pages have. One thread at a time.
#pragma once

#include "converters/query/operator_profile.h"
#include "converters/query/ranks.h"
#include "converters/util/json.h"
#include "converters/util/map.h"

enum {
    TP_SHORT_NAME_WIDTH = 80,
};

// To seven digits, which keeps a year of figures small.
void tp_write_figure(struct tp_json *json, const char *key, double value);

// Values that much refers to are written once, at the end, and named by their place in the list.
struct tp_shared_list {
    struct tp_map places;
    struct tp_buffer text;
};

// Writes the value's place. True if it is new, and is then to be written to entry.
bool tp_refer(struct tp_json *json, const char *key, struct tp_shared_list *list, const void *identity,
              size_t size, struct tp_json *entry);
// The same for a frame of a stack. A NULL call is null.
void tp_refer_to_frame(struct tp_json *json, const char *key, struct tp_shared_list *frames,
                       const struct tp_call *call);
// Also frees the list.
void tp_write_shared_list(struct tp_json *json, const char *key, struct tp_shared_list *list);

// "stacks" for the flame graph, and "stacks_of", which says what time they cover. tracks maps each kernel's
// name to 1 more than the number that the page knows it by. phases is a set of TP_IN_*.
void tp_write_flame(struct tp_json *json, const struct tp_summary *summary, unsigned phases,
                    const struct tp_map *tracks, struct tp_shared_list *frames);

void tp_write_ranks(struct tp_json *json, struct tp_names *names, const struct tp_ranks *ranks);
