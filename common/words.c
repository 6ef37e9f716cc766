#include "common/words.h"

#include "common/count.h"

enum {
    MAX_TYPED = 64,
    MAX_CANDIDATE = 256,
};

// Not tolower, for which the program's locale may have another small I.
static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : (unsigned char)letter;
}

char *tp_trim(char *text)
{
    text += strspn(text, TP_BLANKS);
    for (size_t length = strlen(text); length && strchr(TP_BLANKS, text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

bool tp_is_word(const char *text, size_t length, const char *word)
{
    size_t same = 0;
    while (same < length && word[same] && lower(text[same]) == lower(word[same]))
        same++;
    return same == length && !word[same];
}

int tp_find_word(const char *text, size_t length, const char *const *words)
{
    for (; length && strchr(TP_BLANKS, *text); length--)
        text++;
    while (length && strchr(TP_BLANKS, text[length - 1]))
        length--;
    for (int i = 0; words[i]; i++)
        if (tp_is_word(text, length, words[i]))
            return i;
    return -1;
}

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
        int letter = lower(candidate[k]);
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

struct tp_distance tp_distance_between(const char *typed, const char *candidate)
{
    char word[MAX_TYPED] = "";
    size_t length = 0;
    for (; *typed && length < MAX_TYPED; typed++)
        if (*typed != '*')
            word[length++] = (char)lower(*typed);
    size_t other = strlen(candidate);
    return (struct tp_distance){count_edits(word, length, candidate),
                                TP_MAX(length, other) - TP_MIN(length, other)};
}

int tp_distance_order(struct tp_distance a, struct tp_distance b)
{
    if (a.edits != b.edits)
        return a.edits < b.edits ? -1 : 1;
    return (a.length_gap > b.length_gap) - (a.length_gap < b.length_gap);
}

bool tp_is_slip(const char *typed, struct tp_distance distance)
{
    return strlen(typed) > 1 && 3 * distance.edits <= strlen(typed);
}

const char *tp_nearest_word(const char *typed, const char *const *words)
{
    const char *nearest = *words;
    while (*++words)
        if (tp_distance_order(tp_distance_between(typed, *words), tp_distance_between(typed, nearest)) < 0)
            nearest = *words;
    return nearest;
}
