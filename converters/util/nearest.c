#include "converters/util/nearest.h"

#include "converters/util/memory.h"

#include <ctype.h>

enum {
    MAX_TYPED = 64,
    MAX_CANDIDATE = 256,
};

// Edit distance to the best substring of candidate. Swapping two neighbours is one edit.
static size_t count_edits(const char *typed, size_t length, const char *candidate)
{
    // The last three columns of the usual table. Row 0 stays 0, so a match may start anywhere.
    size_t columns[3][MAX_TYPED + 1] = {0};
    for (size_t i = 0; i <= length; i++)
        columns[0][i] = i;
    size_t best = length;
    int earlier_letter = 0;
    for (size_t k = 0; candidate[k] && k < MAX_CANDIDATE; k++) {
        const size_t *before = columns[(k + 2) % 3], *last = columns[k % 3];
        size_t *column = columns[(k + 1) % 3];
        int letter = tolower((unsigned char)candidate[k]);
        for (size_t i = 1; i <= length; i++) {
            size_t gap = TP_MIN(last[i], column[i - 1]) + 1;
            column[i] = TP_MIN(gap, last[i - 1] + ((unsigned char)typed[i - 1] != letter));
            if (i > 1 && (unsigned char)typed[i - 1] == earlier_letter &&
                (unsigned char)typed[i - 2] == letter)
                column[i] = TP_MIN(column[i], before[i - 2] + 1);
        }
        best = TP_MIN(best, column[length]);
        earlier_letter = letter;
    }
    return best;
}

void tp_nearest_offer(struct tp_nearest *nearest, const char *typed, const char *candidate)
{
    char word[MAX_TYPED] = "";
    size_t length = 0;
    for (; *typed && length < MAX_TYPED; typed++)
        if (*typed != '*')
            word[length++] = (char)tolower((unsigned char)*typed);
    size_t edits = count_edits(word, length, candidate);
    size_t length_gap = (size_t)labs((long)strlen(candidate) - (long)length);
    // Threads offer in any order, so ties go by the alphabet.
    int order = nearest->text ? TP_COMPARE(edits, nearest->edits) : -1;
    order = order ? order : TP_COMPARE(length_gap, nearest->length_gap);
    if ((order ? order : strcmp(candidate, nearest->text)) < 0) {
        free(nearest->text);
        *nearest = (struct tp_nearest){tp_strdup(candidate), edits, length_gap};
    }
}

const char *tp_nearest_slip(const struct tp_nearest *nearest, const char *typed)
{
    return strlen(typed) > 1 && 3 * nearest->edits <= strlen(typed) ? nearest->text : NULL;
}
