#include "proto/glob.h"

#include <stdint.h>
#include <string.h>

// Not libc's fnmatch: that follows the program's locale, and reads [^...] and [[:class:]] differently.

// Steps over one UTF-8 character. Its bytes, read as one number, order as the code points do.
static uint32_t next_character(const char **text)
{
    const unsigned char *at = (const unsigned char *)*text;
    uint32_t character = *at++;
    if (character >= 0xc0)
        for (int extra = 0; extra < 3 && (*at & 0xc0) == 0x80; extra++)
            character = character << 8 | *at++;
    *text = (const char *)at;
    return character;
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
