#include "common/collectors.h"

#include "common/words.h"

#include <stdio.h>

enum {
    // These two cost more, and are on only when named.
    ALL_COLLECTORS = ((1 << TP_COLLECTOR_COUNT) - 1) & ~(TP_COLLECT_LINES | TP_COLLECT_TENSORS),
    MAX_WORD_BYTES = 32,
};

const char *const tp_collector_names[TP_COLLECTOR_COUNT + 1] = {
    "python", "native", "args", "nvtx", "ir", "host", "ops", "nccl", "gpu", "lines", "tensors", NULL};

static bool is_among(const char *word, const char *const *words)
{
    return tp_find_word(word, strlen(word), words) >= 0;
}

// Whether an unknown word is "off" but for one letter.
static bool resembles_off(const char *word)
{
    struct tp_distance distance = tp_distance_between(word, "off");
    return distance.length_gap <= 1 && tp_is_slip(word, distance);
}

struct tp_collection tp_parse_collection(const char *text)
{
    struct tp_collection collection = {.chosen = ALL_COLLECTORS};
    unsigned by_name = 0;
    bool first = true;
    for (size_t length; text && *text; text += length + (text[length] == ',')) {
        text += strspn(text, TP_BLANKS);
        length = strcspn(text, ",");
        if (!length)
            continue;
        bool removes = *text == '-';
        char copy[MAX_WORD_BYTES];
        snprintf(copy, sizeof copy, "%.*s", (int)length - removes, text + removes);
        const char *word = tp_trim(copy);
        int bit = tp_find_word(word, strlen(word), tp_collector_names);
        unsigned named = bit >= 0                                                    ? 1U << bit
                         : is_among(word, TP_WORDS("all", "on", "1", "true", "yes")) ? ALL_COLLECTORS
                                                                                     : 0;
        if (named && removes) {
            collection.chosen &= ~named;
            collection.refused |= named;
        } else if (named) {
            collection.chosen = first ? named : collection.chosen | named;
            by_name |= bit >= 0 ? named : 0;
        } else if (!removes && is_among(word, TP_WORDS("none"))) {
            collection.chosen = 0;
            collection.refused = ~0U;
        } else if (!removes && is_among(word, TP_WORDS("off", "0", "false", "no", "disable", "disabled"))) {
            collection.off = true;
        } else {
            collection.has_unknown_word = true;
            collection.off |= !removes && resembles_off(word);
        }
        first = false;
    }
    if (collection.has_unknown_word) {
        collection.chosen &= by_name;
        collection.refused = ~collection.chosen;
    }
    return collection;
}
