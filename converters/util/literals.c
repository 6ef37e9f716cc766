// A line comes without those before it, so it may begin inside a string. Python runs such a line only if the
// string ends in it, or if it has part of an f-string's field. It is kept only if it reads as code, and
// neither of those readings makes sense.
#include "converters/util/literals.h"

// The keywords that may follow a value, and those that only come before one.
#define INFIXES " and as async else for from if import in is not or "
#define PREFIXES                                                                                             \
    " assert await case class def del elif except global lambda match nonlocal raise return type while "     \
    "with yield "

enum {
    MAX_NESTING = 16,
};

struct reading {
    const char *at;
    struct tp_buffer out;
    unsigned nesting;
    // This reading is no Python.
    bool broken;
    // It met what would be a replacement field, or the end of one, in the middle of a long f-string.
    bool met_field;
};

static bool is_quote(char character)
{
    return character == '"' || character == '\'';
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || (text[length] & 0x80))
        length++;
    return length;
}

// list has a blank on either side of each word.
static bool is_one_of(const char *word, size_t length, const char *list)
{
    for (const char *at = list; at[1]; at = strchr(at + 1, ' '))
        if (strncmp(at + 1, word, length) == 0 && at[1 + length] == ' ')
            return true;
    return false;
}

static bool opens_literal(const char *text)
{
    size_t prefix = strspn(text, "rRbBuUfFtT");
    return prefix <= 2 && is_quote(text[prefix]);
}

static bool may_follow_value(const char *text)
{
    text += strspn(text, " \t");
    size_t word = word_length(text);
    return !word || opens_literal(text) || is_one_of(text, word, INFIXES);
}

static int bracket_step(char character)
{
    return (strchr("([{", character) != NULL) - (strchr(")]}", character) != NULL);
}

// Whether what follows a colon and a blank can only be a dict's value, and not a format such as " >10", "
// .2f" or " %H".
static bool is_value(const char *text)
{
    size_t digits = strspn(text, "._" TP_DIGITS), word = word_length(text + digits);
    const char *next = text + digits + word;
    if (*next == '}')
        return word > 1 || (word == 1 && !strchr("bcdeEfFgGnosxX", next[-1]));
    if (opens_literal(text) || *next == '(' || *next == '[')
        return true;
    return next > text &&
           (*next == ' ' || tp_starts_with(next, ", ") || (*next == '.' && isalpha((unsigned char)next[1])));
}

// Whether what follows a brace could be a replacement field, and not only a dict or a template for format().
static bool may_be_field(const char *text)
{
    const char *after_number = text + strspn(text, TP_DIGITS);
    if (*after_number == '}' || *after_number == ':' || tp_starts_with(text, "**"))
        return false;
    char quote = 0;
    for (int depth = 0; *text && depth >= 0; text++) {
        if (quote || is_quote(*text))
            quote = (char)(!quote ? *text : *text == quote ? 0 : quote);
        else if (!depth && *text == ':')
            return text[1] != ' ' || !is_value(text + 2);
        else
            depth += bracket_step(*text);
    }
    return true;
}

static void skip_character(struct reading *reading)
{
    reading->met_field |= *reading->at == '{' && may_be_field(reading->at + 1);
    reading->at++;
}

static void read_code(struct reading *reading, bool in_field);

// Keeps the expression, and drops the format after it.
static void read_field(struct reading *reading)
{
    tp_buffer_char(&reading->out, *reading->at++);
    reading->broken |= ++reading->nesting > MAX_NESTING;
    read_code(reading, true);
    reading->nesting--;
    int depth = 1;
    for (; *reading->at && depth; reading->at++)
        depth += (*reading->at == '{') - (*reading->at == '}');
    reading->broken |= depth > 0;
    tp_buffer_text(&reading->out, "}...");
}

// Reads up to the closing quotes and past them. Returns false if the line ends first.
static bool read_text(struct reading *reading, const char *quotes, bool formatted, bool raw)
{
    while (*reading->at && !tp_starts_with(reading->at, quotes) && !reading->broken) {
        const char *at = reading->at;
        if (formatted && !raw && tp_starts_with(at, "\\N{"))
            reading->at += strcspn(at, "}");
        else if ((at[0] == '\\' && at[1] && at[1] != '{') || (formatted && tp_starts_with(at, "{{")))
            reading->at += 2;
        else if (formatted && *at == '{')
            read_field(reading);
        else
            skip_character(reading);
    }
    bool closed = tp_starts_with(reading->at, quotes);
    reading->at += closed ? strlen(quotes) : 0;
    return closed;
}

static void read_literal(struct reading *reading)
{
    size_t prefix = strcspn(reading->at, "\"'");
    bool formatted = strcspn(reading->at, "fFtT") < prefix, raw = strcspn(reading->at, "rR") < prefix;
    const char *opening = reading->at + prefix;
    char quotes[] = {*opening, *opening, *opening, '\0'};
    if (!tp_starts_with(opening, quotes))
        quotes[1] = '\0';
    reading->at = opening + strlen(quotes);
    tp_buffer_text(&reading->out, formatted ? "f\"..." : "\"...");
    bool goes_on = !read_text(reading, quotes, formatted, raw);
    reading->broken |= goes_on ? !quotes[1] && reading->at[-1] != '\\' : !may_follow_value(reading->at);
    tp_buffer_char(&reading->out, '"');
}

// Two names in a row are prose, or another language.
static void read_word(struct reading *reading, size_t length)
{
    const char *word = reading->at;
    reading->broken |= !may_follow_value(word + length) && !is_one_of(word, length, INFIXES) &&
                       !is_one_of(word, length, PREFIXES);
    tp_buffer_add(&reading->out, word, length);
    reading->at += length;
}

static void read_code(struct reading *reading, bool in_field)
{
    for (int depth = 0, braces = 0; *reading->at && !reading->broken;) {
        const char *at = reading->at;
        size_t word = word_length(at);
        if (in_field && !depth && (*at == '}' || *at == ':' || (*at == '!' && at[1] != '=')))
            return;
        if (opens_literal(at)) {
            read_literal(reading);
        } else if (*at == '#' || (*at == '\\' && !at[1])) {
            while (*reading->at)
                skip_character(reading);
        } else if (word) {
            read_word(reading, word);
        } else {
            depth += bracket_step(*at);
            braces += (*at == '{') - (*at == '}');
            reading->met_field |= braces < 0;
            reading->broken |= strchr("$?`\\", *at) || (*at == '!' && at[1] != '=');
            tp_buffer_char(&reading->out, *at);
            skip_character(reading);
        }
    }
}

// Whether the line makes sense as the end of a string with those quotes, and then code.
static bool may_end_string(const char *line, const char *quotes)
{
    struct reading reading = {.at = line};
    if (!read_text(&reading, quotes, false, false))
        return false;
    reading.broken = !may_follow_value(reading.at);
    read_code(&reading, false);
    tp_buffer_release(&reading.out);
    return !reading.broken;
}

static char *read_line(const char *line)
{
    static const char *const quotes[] = {"\"\"\"", "'''", "\"", "'"};
    struct reading reading = {.at = line};
    read_code(&reading, false);
    bool doubtful = reading.broken || reading.met_field;
    for (size_t i = 0; i < TP_COUNT(quotes) && !doubtful; i++)
        doubtful = may_end_string(line, quotes[i]);
    while (reading.out.size && isblank((unsigned char)reading.out.data[reading.out.size - 1]))
        reading.out.size--;
    reading.out.size = doubtful ? 0 : reading.out.size;
    return tp_buffer_take(&reading.out);
}

char *tp_without_literals(const char *line)
{
    // What is left may be in doubt without its comment, and a summary's reader would then drop it.
    TP_FREED char *once = read_line(line);
    return read_line(once);
}

// A template engine, for one, runs Python under the name of a file that holds other text. A script may have
// no extension, and a notebook's cell has a name in angle brackets.
bool tp_is_python_file(const char *path)
{
    const char *dot = strrchr(tp_base_name(path), '.');
    return !dot || path[0] == '<' || is_one_of(dot + 1, strlen(dot + 1), " py pyw ipy ipynb ");
}
