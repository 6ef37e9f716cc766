// A name is shortened in stages, until it fits: its signature goes, then its namespaces. A template then
// keeps the most telling words of its arguments, and any other name loses its middle. Both keep what sets the
// name apart from its rivals, the kernels that begin alike. If the result still selects a rival, it gets a
// tag.
#include "converters/knowledge/short_names.h"

#include "common/kernel_names.h"
#include "common/short_names.h"

enum {
    MIN_WIDTH = 20,
    // Beyond these, a name gets a tag and no search for a better form, which keeps the cost linear.
    MAX_RIVALS = 128,
    MAX_WORDS = 96,
    // What remains of the start of a name when its middle has to be shown.
    SHORT_HEAD = 10,
    NARROW_WIDTH = 56,
    SECOND_WORD = 10,
};

// How the words of templates begin that are part of every one of PyTorch's elementwise kernels, or of C++
// itself.
#define BOILERPLATE_WORDS                                                                                    \
    TP_WORDS("lambda", "operator", "const", "unsigned", "char", "array", "Array", "TensorIterator",          \
             "gpu_kernel_impl", "OffsetCalculator", "TrivialOffsetCalculator", "LoadWith", "StoreWith",      \
             "BinaryFunctor", "AUnaryFunctor", "BUnaryFunctor", "ReduceOp", "func_wrapper", "__nv_hdl_",     \
             "__nv_dl_")
#define ELEMENT_TYPES                                                                                        \
    TP_WORDS("float", "double", "int", "long", "short", "bool", "Half", "BFloat16", "__half", "__nv_")

struct member {
    const char *name;
    const char *bare_name;
};

struct tp_kernel_set {
    // From each name to its bare name.
    struct tp_map seen;
    // By bare name, once sorted.
    TP_ARRAY(struct member) members;
    bool sorted;
};

// The other kernels that a shortened name could select.
struct rivals {
    const struct member *items[MAX_RIVALS];
    size_t count;
    bool too_many;
};

struct tp_kernel_set *tp_kernel_set_new(void)
{
    return tp_alloc(1, sizeof(struct tp_kernel_set));
}

void tp_kernel_set_free(struct tp_kernel_set *set)
{
    if (!set)
        return;
    free(set->members.items);
    tp_map_free(&set->seen, free);
    free(set);
}

// Drops the signature, and then the namespaces, while the name is wider than that. With 0 it gives the bare
// name.
static char *drop_until(const char *name, size_t width)
{
    char *text = tp_strdup(name);
    if (strlen(text) > width)
        tp_drop_signature(text);
    if (strlen(text) > width)
        tp_drop_namespaces(text);
    return text;
}

void tp_kernel_set_add(struct tp_kernel_set *set, const char *name)
{
    struct tp_map_entry *entry = tp_map_put_text(&set->seen, name);
    if (entry->value)
        return;
    entry->value = drop_until(name, 0);
    TP_PUSH(set->members, (struct member){name, entry->value});
    set->sorted = false;
}

// The others whose bare names begin with the first length bytes of start.
static struct rivals find_rivals(struct tp_kernel_set *set, const char *name, const char *start,
                                 size_t length)
{
    struct rivals rivals = {0};
    if (!set)
        return rivals;
    if (!set->sorted)
        TP_SORT_BY(member, set->members, 0, member->bare_name);
    set->sorted = true;
    const struct member *members = set->members.items;
    size_t low;
    TP_FIRST_WHERE(low, set->members.count, strncmp(members[low].bare_name, start, length) >= 0);
    for (; low < set->members.count && strncmp(members[low].bare_name, start, length) == 0; low++) {
        if ((rivals.too_many = rivals.count == MAX_RIVALS))
            break;
        if (strcmp(members[low].name, name) != 0)
            rivals.items[rivals.count++] = &members[low];
    }
    return rivals;
}

// Whether text selects the kernel called name and no other of the set.
static bool is_unique(struct tp_kernel_set *set, const char *name, const char *text)
{
    TP_FREED char *bare_name = drop_until(name, 0);
    const char *gap = strstr(text, TP_ELLIPSIS);
    size_t head = TP_MIN(strcspn(bare_name, "<"), gap ? (size_t)(gap - text) : SIZE_MAX);
    struct rivals rivals = find_rivals(set, name, bare_name, head);
    for (size_t i = 0; i < rivals.count; i++)
        if (tp_kernel_matches(&text, 1, rivals.items[i]->name, NULL))
            return false;
    return !rivals.too_many && tp_kernel_matches(&text, 1, name, NULL);
}

// Moves back to the start of a UTF-8 character.
static size_t character_start(const char *text, size_t at)
{
    while (at && (text[at] & 0xc0) == 0x80)
        at--;
    return at;
}

static const char *character_from(const char *text)
{
    while ((*text & 0xc0) == 0x80)
        text++;
    return text;
}

// Takes the middle out of a text that is too wide, since names that begin alike often differ at the end, but
// keeps the word at offset telling.
static char *cut(const char *text, size_t width, size_t telling)
{
    size_t length = strlen(text);
    size_t room = width - strlen(TP_ELLIPSIS);
    size_t word_end = telling + (text[telling] != '\0');
    word_end += telling ? strcspn(text + word_end, "_ ,<>") : 0;
    size_t head = room - room / 3;
    if (word_end <= room)
        head = TP_MAX(head, word_end);
    else if (length - telling + SHORT_HEAD <= room)
        head = TP_MIN(head, room - (length - telling));
    else if (room > 2 * (size_t)SHORT_HEAD + strlen(TP_ELLIPSIS)) {
        size_t window = room - SHORT_HEAD - strlen(TP_ELLIPSIS);
        size_t end = character_start(text, TP_MIN(word_end, telling + window));
        const char *from = character_from(text + end - window);
        return tp_sprintf("%.*s" TP_ELLIPSIS "%.*s" TP_ELLIPSIS, (int)character_start(text, SHORT_HEAD), text,
                          (int)(text + end - from), from);
    }
    return tp_sprintf("%.*s" TP_ELLIPSIS "%s", (int)character_start(text, head), text,
                      character_from(text + length - (room - head)));
}

// Where the name first differs from the rival that is most like it.
static size_t first_difference(const char *bare_name, const struct rivals *rivals)
{
    size_t longest = 0;
    for (size_t i = 0; i < rivals->count; i++) {
        size_t same = 0;
        while (bare_name[same] && bare_name[same] == rivals->items[i]->bare_name[same])
            same++;
        longest = TP_MAX(longest, same);
    }
    return longest;
}

enum worth {
    TELLING,
    ELEMENT_TYPE,
    NUMBER,
    BOILERPLATE,
};

static enum worth worth_of(const char *word)
{
    if (tp_starts_with_any(word, BOILERPLATE_WORDS))
        return BOILERPLATE;
    if (isdigit((unsigned char)word[0]) || tp_starts_with(word, "true") || tp_starts_with(word, "false"))
        return NUMBER;
    return tp_starts_with_any(word, ELEMENT_TYPES) ? ELEMENT_TYPE : TELLING;
}

// A template's name with some words of its arguments.
struct digest {
    char *head;
    struct word {
        const char *text;
        size_t length;
        enum worth worth;
        bool chosen;
    } words[MAX_WORDS];
    size_t count;
    // Bytes left for more words.
    size_t room;
    struct tp_buffer text;
};

static const char *digest_text(struct digest *digest)
{
    digest->text.size = 0;
    tp_buffer_printf(&digest->text, "%s<", digest->head);
    TP_EACH_IN(word, digest->words, digest->count)
        if (word->chosen)
            tp_buffer_printf(&digest->text, "%.*s, ", (int)word->length, word->text);
    tp_buffer_text(&digest->text, TP_ELLIPSIS ">");
    return tp_buffer_string(&digest->text);
}

static bool fits(const struct digest *digest, const struct word *word)
{
    return !word->chosen && word->length + strlen(", ") <= digest->room;
}

static void choose(struct digest *digest, struct word *word)
{
    word->chosen = true;
    digest->room -= word->length + strlen(", ");
}

static size_t count_matches(struct digest *digest, const struct rivals *rivals)
{
    const char *text = digest_text(digest);
    size_t matches = 0;
    for (size_t i = 0; i < rivals->count; i++)
        matches += tp_elided_name_matches(text, rivals->items[i]->bare_name);
    return matches;
}

// Keeps adding the word that rules out most rivals.
static void tell_apart(struct digest *digest, const struct rivals *rivals)
{
    for (size_t matches = count_matches(digest, rivals); matches;) {
        struct word *best = NULL;
        TP_EACH_IN(word, digest->words, digest->count) {
            if (!fits(digest, word))
                continue;
            word->chosen = true;
            size_t left = count_matches(digest, rivals);
            word->chosen = false;
            if (left < matches || (best && left == matches && word->worth < best->worth)) {
                best = word;
                matches = left;
            }
        }
        if (!best)
            return;
        choose(digest, best);
    }
}

static bool has_word(const struct digest *digest, const struct word *word)
{
    TP_EACH_IN(other, digest->words, digest->count)
        if (other->length == word->length && memcmp(other->text, word->text, word->length) == 0)
            return true;
    return false;
}

// Returns where the template arguments begin. Finds no word in another name.
static const char *find_words(struct digest *digest, const char *bare_name)
{
    const char *arguments =
        tp_ends_with(bare_name, ">") && bare_name[0] != '<' ? strchr(bare_name, '<') : NULL;
    for (const char *at = arguments; at && *at && digest->count < MAX_WORDS;) {
        struct word word = {at, tp_word_length(at), worth_of(at), false};
        // A number after '#' only counts lambdas.
        if (word.length && at[-1] != '#' && !has_word(digest, &word))
            digest->words[digest->count++] = word;
        at += word.length ? word.length : 1;
    }
    return arguments;
}

// NULL if it is no template, or not even the most telling word has room.
static char *digest_template(const char *bare_name, size_t width, const struct rivals *rivals)
{
    struct digest digest = {0};
    const char *arguments = find_words(&digest, bare_name);
    struct word *best = NULL;
    TP_EACH_IN(word, digest.words, digest.count)
        best = best && best->worth <= word->worth ? best : word;
    size_t frame = strlen("<" TP_ELLIPSIS ">");
    size_t needed = best ? best->length + strlen(", ") + frame : 0;
    if (!best || needed + SHORT_HEAD > width)
        return NULL;
    // In a narrow column, a second word says more than the end of the function's name.
    size_t spare = rivals->count && width < NARROW_WIDTH ? SECOND_WORD : 0;
    size_t head_room = TP_MAX(width - needed, SHORT_HEAD + spare) - spare;
    size_t head = (size_t)(arguments - bare_name);
    bool is_cut = head > head_room;
    head = is_cut ? character_start(bare_name, head_room - strlen(TP_ELLIPSIS)) : head;
    digest.head = tp_sprintf("%.*s%s", (int)head, bare_name, is_cut ? TP_ELLIPSIS : "");
    digest.room = width - frame - strlen(digest.head);
    choose(&digest, best);
    tell_apart(&digest, rivals);
    for (enum worth worth = TELLING; worth < BOILERPLATE; worth++)
        TP_EACH_IN(word, digest.words, digest.count)
            if (word->worth == worth && fits(&digest, word))
                choose(&digest, word);
    digest_text(&digest);
    free(digest.head);
    return tp_buffer_take(&digest.text);
}

static char *shorten(struct tp_kernel_set *set, const char *name, size_t width)
{
    TP_FREED char *text = drop_until(name, width);
    if (strlen(text) <= width)
        return tp_strdup(text);
    struct rivals siblings = find_rivals(set, name, text, TP_MIN(strcspn(text, "<") + 1, width / 2));
    siblings.count = siblings.too_many ? 0 : siblings.count;
    char *elided = digest_template(text, width, &siblings);
    return elided ? elided : cut(text, width, first_difference(text, &siblings));
}

char *tp_unique_kernel_name(struct tp_kernel_set *set, const char *name, size_t width)
{
    width = TP_MAX(width, (size_t)MIN_WIDTH);
    TP_FREED char *shown = tp_terminal_text(name);
    TP_FREED char *text = shorten(set, shown, width);
    if (strcmp(text, name) == 0 || is_unique(set, name, text))
        return tp_strdup(text);
    char tag[TP_NAME_TAG_LENGTH + 1];
    tp_write_name_tag(name, tag);
    TP_FREED char *shorter = shorten(set, shown, width - TP_NAME_TAG_LENGTH);
    return tp_sprintf("%s%s", shorter, tag);
}

char *tp_kernel_label(const char *name, size_t width)
{
    TP_FREED char *bare_name = drop_until(name, width);
    struct digest digest = {0};
    const char *arguments = find_words(&digest, bare_name);
    if (strlen(bare_name) <= width || !arguments)
        return tp_strdup(bare_name);
    struct tp_buffer label = {0};
    tp_buffer_add(&label, bare_name, (size_t)(arguments + 1 - bare_name));
    size_t head = label.size;
    for (int telling = 1; telling >= 0; telling--)
        TP_EACH_IN(word, digest.words, digest.count)
            if (word->worth != BOILERPLATE && (word->worth == TELLING) == telling &&
                (label.size == head || label.size + word->length + strlen(", " TP_ELLIPSIS ">") <= width))
                tp_buffer_printf(&label, "%.*s, ", (int)word->length, word->text);
    tp_buffer_text(&label, TP_ELLIPSIS ">");
    return tp_buffer_take(&label);
}
