// Splits source, TTGIR and PTX into lines. Both IRs say in their own text where each line came from: TTGIR in
// "loc(...)" after an operation, and PTX in a ".loc" directive before it.
#include "converters/kernel/code.h"

// The lines of a text, one at a time and without their trailing blanks.
struct reader {
    const char *rest;
    char *line;
    uint32_t number;
};

// Frees the line before, so read to the end.
static bool next_line(struct reader *reader)
{
    free(reader->line);
    const char *start = reader->rest, *end = strchrnul(start, '\n');
    reader->rest = end + (*end == '\n');
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    reader->line = *start ? tp_memdup(start, (size_t)(end - start)) : NULL;
    reader->number++;
    return reader->line != NULL;
}

static void list_line(tp_listing *listing, struct tp_names *names, const struct reader *reader,
                      struct tp_origin origin)
{
    TP_PUSH(*listing,
            (struct tp_listed_line){reader->number, tp_names_text(names, reader->line), .origin = origin});
}

tp_listing tp_list_source(struct tp_names *names, const char *text, const char *file, uint32_t first)
{
    tp_listing listing = {0};
    for (struct reader reader = {text, .number = first - 1}; next_line(&reader);)
        list_line(&listing, names, &reader,
                  (struct tp_origin){tp_names_text(names, file), .line = reader.number});
    return listing;
}

// Reads "LINE:COLUMN" or "LINE COLUMN".
static struct tp_origin read_position(const char *file, const char *text)
{
    char *rest;
    uint64_t line = strtoull(text, &rest, 10);
    return tp_origin_of(line ? file : NULL, line, *rest ? strtoull(rest + 1, NULL, 10) : 0);
}

// A location names places, as "FILE":LINE or by an alias, from the callee to its callers.
static struct tp_origin resolve_location(struct tp_names *names, const struct tp_map *aliases, const char *at)
{
    struct tp_origin origin = {0};
    for (size_t length; *(at += strcspn(at, "\"#")); at += length) {
        if (*at == '#') {
            length = strcspn(at, " ,)]");
            const struct tp_origin *aliased = tp_map_get(aliases, at, length);
            origin = aliased ? tp_inlined_origin(origin, *aliased) : origin;
            continue;
        }
        size_t quoted = strcspn(at + 1, "\"");
        length = 1 + quoted + (at[1 + quoted] != '\0');
        if (at[length] == ':')
            origin = tp_inlined_origin(
                origin, read_position(tp_names_intern(names, at + 1, quoted), at + length + 1));
    }
    return origin;
}

// Takes each " loc(...)" out of the line, and returns the last one's place.
static struct tp_origin take_locations(struct tp_names *names, const struct tp_map *aliases, char *line)
{
    struct tp_origin origin = {0};
    for (char *start = line; (start = strstr(start, " loc("));) {
        char *end = start + strlen(" loc(");
        bool quoted = false;
        for (int depth = 1; *end && depth; end++) {
            quoted ^= *end == '"';
            depth += quoted ? 0 : (*end == '(') - (*end == ')');
        }
        TP_FREED char *location = tp_memdup(start, (size_t)(end - start));
        origin = resolve_location(names, aliases, location);
        memmove(start, end, strlen(end) + 1);
    }
    return origin;
}

tp_listing tp_list_ttgir(struct tp_names *names, const char *text)
{
    // An alias is defined after the aliases that it uses, but may be after the operations that use it.
    TP_SCOPED(tp_map) aliases = {0};
    for (struct reader reader = {.rest = text}; next_line(&reader);) {
        if (!tp_starts_with(reader.line, "#loc"))
            continue;
        size_t length = strcspn(reader.line, " ");
        struct tp_origin origin = resolve_location(names, &aliases, reader.line + length);
        *(struct tp_origin *)tp_map_value(&aliases, reader.line, length, sizeof origin) = origin;
    }
    tp_listing listing = {0};
    for (struct reader reader = {.rest = text}; next_line(&reader);)
        if (reader.line[0] && !tp_starts_with(reader.line, "#loc"))
            list_line(&listing, names, &reader, take_locations(names, &aliases, reader.line));
    return listing;
}

// What follows a directive, or NULL if the line is none.
static char *operands_of(char *line, const char *directive)
{
    line += strspn(line, " \t");
    size_t length = strlen(directive);
    return tp_starts_with(line, directive) && isblank((unsigned char)line[length]) ? line + length : NULL;
}

// Each path, under its number and under its base name.
static struct tp_map list_ptx_files(struct tp_names *names, const char *text)
{
    struct tp_map files = {0};
    for (struct reader reader = {.rest = text}; next_line(&reader);) {
        char *operands = operands_of(reader.line, ".file");
        char *quote = operands ? strchr(operands, '"') : NULL;
        if (!quote)
            continue;
        uint64_t number = strtoull(operands, NULL, 10);
        const char *path = tp_names_intern(names, quote + 1, strcspn(quote + 1, "\""));
        tp_map_put(&files, &number, sizeof number)->value = (void *)path;
        tp_map_put_text(&files, tp_base_name(path))->value = (void *)path;
    }
    return files;
}

// Triton names the callers only in the comment: ".loc 2 9 1 // helper.py:9:1 @[ kernel.py:26:4 ]".
static struct tp_origin resolve_ptx_location(const struct tp_map *files, char *operands)
{
    uint64_t number = strtoull(operands, &operands, 10);
    struct tp_origin origin = read_position(tp_map_get(files, &number, sizeof number), operands);
    for (const char *at = operands; (at = strstr(at, "@[ "));) {
        at += strlen("@[ ");
        size_t length = strcspn(at, ":");
        if (at[length])
            origin = tp_inlined_origin(origin, read_position(tp_map_get(files, at, length), at + length + 1));
    }
    return origin;
}

tp_listing tp_list_ptx(struct tp_names *names, const char *text, const char *symbol)
{
    TP_SCOPED(tp_map) files = list_ptx_files(names, text);
    TP_FREED char *opening = tp_sprintf(".entry %s(", symbol);
    tp_listing listing = {0};
    struct tp_origin origin = {0};
    bool is_inside = false;
    int depth = 0;
    for (struct reader reader = {.rest = text}; next_line(&reader);) {
        is_inside |= !listing.count && strstr(reader.line, opening);
        const char *code = reader.line + strspn(reader.line, " \t");
        char *location = is_inside ? operands_of(reader.line, ".loc") : NULL;
        if (location)
            origin = resolve_ptx_location(&files, location);
        if (!is_inside || location || !*code || tp_starts_with(code, "//") || tp_starts_with(code, "$L__tmp"))
            continue;
        list_line(&listing, names, &reader, origin);
        for (; *code; code++) {
            depth += (*code == '{') - (*code == '}');
            is_inside &= depth || *code != '}';
        }
    }
    return listing;
}
