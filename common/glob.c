#include "common/glob.h"

#include "common/utf8.h"

#include <string.h>

// Not libc's fnmatch: that follows the program's locale, and reads [^...] and [[:class:]] differently.

// Steps over one character. A malformed byte counts as one, and equals only itself.
static uint32_t next_character(const char **text)
{
    uint32_t character;
    size_t length = tp_utf8_decode(*text, TP_MAX_UTF8_BYTES, &character);
    *text += length ? length : 1;
    return length ? character : TP_LAST_CHARACTER + character;
}

// The bracket that closes the set opening at glob, or NULL if the opening one is an ordinary character.
static const char *set_end(const char *glob)
{
    const char *first = glob + 1 + (glob[1] == '!');
    return *first ? strchr(first + 1, ']') : NULL;
}

static bool set_holds(const char *set, const char *end, uint32_t character)
{
    bool negated = *set == '!';
    for (set += negated; set < end;) {
        uint32_t low = next_character(&set);
        uint32_t high = low;
        if (*set == '-' && set + 1 < end) {
            set++;
            high = next_character(&set);
        }
        if (low <= character && character <= high)
            return !negated;
    }
    return negated;
}

static bool match_one(const char **glob, uint32_t character)
{
    const char *start = *glob;
    const char *end = *start == '[' ? set_end(start) : NULL;
    if (end) {
        *glob = end + 1;
        return set_holds(start + 1, end, character);
    }
    uint32_t wanted = next_character(glob);
    return wanted == '?' || wanted == character;
}

bool tp_glob_match(const char *glob, const char *name)
{
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*name) {
        if (*glob == '*') {
            after_star = ++glob;
            retry = name;
        } else if (!*glob || !match_one(&glob, next_character(&name))) {
            if (!after_star)
                return false;
            next_character(&retry);
            glob = after_star;
            name = retry;
        }
    }
    return glob[strspn(glob, "*")] == '\0';
}

bool tp_any_glob_matches(const char *const *globs, size_t count, const char *name)
{
    // A pasted C++ signature may hold brackets, which a glob would read as a set.
    for (size_t i = 0; i < count; i++)
        if (strcmp(globs[i], name) == 0 || tp_glob_match(globs[i], name))
            return true;
    return count == 0;
}
