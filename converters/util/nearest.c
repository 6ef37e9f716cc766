#include "converters/util/nearest.h"

#include "converters/util/memory.h"

void tp_nearest_offer(struct tp_nearest *nearest, const char *typed, const char *candidate)
{
    struct tp_distance distance = tp_distance_between(typed, candidate);
    int order = nearest->text ? tp_distance_order(distance, nearest->distance) : -1;
    // Threads offer in any order, so ties go by the alphabet.
    if ((order ? order : strcmp(candidate, nearest->text)) < 0) {
        free(nearest->text);
        *nearest = (struct tp_nearest){tp_strdup(candidate), distance};
    }
}
