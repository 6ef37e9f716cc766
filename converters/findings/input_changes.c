// Says how the inputs of the same operators differ between two runs. At each place, which is an operator in a
// module and a phase, the inputs that only the new run has are paired with the most similar that only the old
// one has. What differs within a pair, such as 32000 -> 32003, is an edit, and weighs what the pair's time
// moved.
#include "converters/findings/explanation.h"

// Of the change that is being explained.
#define LEAST_SHARE 0.2

enum {
    // Of the inputs that one side of a place has and the other lacks, this many are paired.
    PAIRED_INPUTS = 8,
    SHOWN_EDITS = 3,
    SHOWN_TENSORS = 3,
    EDIT_SIZE = 64,
};

enum aspect {
    TYPE,
    SHAPE,
    LAYOUT,
    ASPECTS,
};

// The inputs that only one side has, by falling time.
struct place {
    const struct tp_cost_group *inputs[TP_SIDES][PAIRED_INPUTS];
    size_t counts[TP_SIDES];
};

struct survey {
    struct tp_names *names;
    double direction;
    // By detail, which is the edit.
    struct tp_table edits[ASPECTS];
    double effect_ns[ASPECTS];
    // The calls whose inputs changed, and the pair that moved most.
    double calls;
    struct tp_key example[TP_SIDES];
    double example_ns;
    double explained_ns;
};

static struct tp_key by_place_and_inputs(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    struct tp_key key = tp_key_by(&row->key, TP_BY(op) | TP_BY(phase) | TP_BY(inputs));
    // Without its class, which may be what changed.
    key.detail = tp_module_name(&row->key);
    return key;
}

// Compares the two texts up to the first of those ends, and moves them there. Returns whether they differ.
static bool note_edit(struct survey *survey, enum aspect aspect, const char **before, const char **after,
                      const char *ends, double effect_ns)
{
    int sizes[] = {(int)strcspn(*before, ends), (int)strcspn(*after, ends)};
    bool differ = sizes[0] != sizes[1] || memcmp(*before, *after, (size_t)sizes[0]) != 0;
    if (differ && survey) {
        char edit[EDIT_SIZE];
        snprintf(edit, sizeof edit, "%.*s -> %.*s", sizes[0], *before, sizes[1], *after);
        struct tp_key key = {.detail = tp_names_text(survey->names, edit)};
        tp_table_row(&survey->edits[aspect], &key)->sum.ns += effect_ns;
    }
    *before += sizes[0];
    *after += sizes[1];
    return differ;
}

// Counts by aspect what differs between two tensors, such as "bfloat16[8,4]:stride[1,8]".
static void compare_tensors(struct survey *survey, const char *before, const char *after, double effect_ns,
                            size_t differences[ASPECTS])
{
    differences[TYPE] += note_edit(survey, TYPE, &before, &after, "[", effect_ns);
    size_t edits = 0;
    while (*before && *after && *before != ']' && *after != ']') {
        before++;
        after++;
        edits += note_edit(survey, SHAPE, &before, &after, ",]", effect_ns);
    }
    edits += *before != *after;
    differences[SHAPE] += edits;
    // Strides follow sizes, so they are news only where the sizes stayed.
    differences[LAYOUT] += !edits && strcmp(before, after) != 0;
}

// Returns the number of differences. Notes them in survey, unless that is NULL.
static size_t compare_inputs(struct survey *survey, const struct tp_facts *before,
                             const struct tp_facts *after, double effect_ns)
{
    size_t differences[ASPECTS] = {[SHAPE] = before->count != after->count};
    for (size_t i = 0; i < before->count && i < after->count; i++)
        compare_tensors(survey, before->items[i].value, after->items[i].value, effect_ns, differences);
    for (enum aspect aspect = 0; survey && aspect < ASPECTS; aspect++)
        survey->effect_ns[aspect] += differences[aspect] ? effect_ns : 0;
    return differences[TYPE] + differences[SHAPE] + differences[LAYOUT];
}

static void survey_place(struct survey *survey, struct place *place)
{
    for (size_t i = 0; i < place->counts[TP_AFTER] && place->counts[TP_BEFORE]; i++) {
        const struct tp_cost_group *after = place->inputs[TP_AFTER][i];
        const struct tp_cost_group **olds = place->inputs[TP_BEFORE];
        size_t best = 0;
        for (size_t k = 0, fewest = SIZE_MAX; k < place->counts[TP_BEFORE]; k++) {
            size_t differences = compare_inputs(NULL, olds[k]->key.inputs, after->key.inputs, 0);
            best = differences < fewest ? k : best;
            fewest = TP_MIN(fewest, differences);
        }
        const struct tp_cost_group *before = olds[best];
        olds[best] = olds[--place->counts[TP_BEFORE]];
        double effect_ns = survey->direction * (tp_effect_ns(after) + tp_effect_ns(before));
        compare_inputs(survey, before->key.inputs, after->key.inputs, effect_ns);
        survey->calls += after->sides[TP_AFTER].calls;
        survey->explained_ns += effect_ns;
        // The forward pass has the shapes that the user wrote.
        double rank_ns = effect_ns * (after->key.phase == TP_PHASE_BACKWARD ? 0.25 : 1);
        if (rank_ns > survey->example_ns) {
            survey->example_ns = rank_ns;
            survey->example[TP_BEFORE] = before->key;
            survey->example[TP_AFTER] = after->key;
        }
    }
}

static void survey_costs(struct survey *survey, const struct tp_cost_pair *costs)
{
    TP_FREED tp_cost_groups groups = tp_group_costs(costs, by_place_and_inputs, 1);
    TP_SCOPED(tp_map) places = {0};
    // Inputs that only the new run has are at the front, and those of the old one at the back.
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        for (size_t i = 0; i < groups.count; i++) {
            const struct tp_cost_group *group = &groups.items[side == TP_AFTER ? i : groups.count - 1 - i];
            if (group->top[!side] || !group->key.op || !group->key.inputs)
                continue;
            struct tp_key key = tp_key_by(&group->key, ~TP_BY(inputs));
            struct place *place = tp_map_value(&places, &key, sizeof key, sizeof *place);
            if (place->counts[side] < PAIRED_INPUTS)
                place->inputs[side][place->counts[side]++] = group;
        }
    }
    TP_EACH(place, places.entries)
        survey_place(survey, place->value);
}

// The first few tensors. With strides, only those that differ from other's.
static const char *tensors_phrase(const struct tp_facts *inputs, const struct tp_facts *other, bool strides)
{
    struct tp_phrases shown = {0};
    for (size_t i = 0; i < inputs->count && shown.count <= SHOWN_TENSORS; i++) {
        const char *tensor = inputs->items[i].value;
        if (strides && i < other->count && other->items[i].value == tensor)
            continue;
        if (shown.count == SHOWN_TENSORS)
            tp_add_phrase(&shown, "...");
        else if (strides)
            tp_add_phrase(&shown, strchr(tensor, ':') ? tensor : tp_text("%s:contiguous", tensor));
        else
            tp_add_phrase(&shown, tp_text("%.*s", (int)strcspn(tensor, ":"), tensor));
    }
    return tp_quoted(tp_joined(&shown, ", "));
}

// "type bfloat16 -> float32 and shape 32000 -> 32003".
static const char *edits_phrase(struct survey *survey)
{
    static const char *const names[ASPECTS] = {[TYPE] = "type", [SHAPE] = "shape", [LAYOUT] = "layout"};
    const char *phrase = "";
    for (enum aspect aspect = 0; aspect < ASPECTS; aspect++) {
        if (survey->effect_ns[aspect] < LEAST_SHARE * survey->explained_ns)
            continue;
        struct tp_phrases edits = {0};
        tp_table_sort(&survey->edits[aspect]);
        TP_EACH(edit, survey->edits[aspect].rows)
            if (edits.count < SHOWN_EDITS && edit->sum.ns > survey->effect_ns[aspect] / 20)
                tp_add_phrase(&edits, tp_quoted(edit->key.detail));
        phrase = tp_concat(phrase, " and ", tp_concat(names[aspect], " ", tp_joined(&edits, ", ")));
    }
    return phrase;
}

void tp_describe_input_changes(struct tp_finding *finding, const struct tp_cost_pair *costs, double direction)
{
    struct survey survey = {.names = costs->names, .direction = direction};
    survey_costs(&survey, costs);
    const struct tp_facts *before = survey.example[TP_BEFORE].inputs;
    const struct tp_facts *after = survey.example[TP_AFTER].inputs;
    if (after && survey.explained_ns > LEAST_SHARE * fabs(finding->ns - finding->before_ns)) {
        bool strides = survey.effect_ns[LAYOUT] > survey.explained_ns / 2;
        tp_add_detail(finding, "other %s in %s %s:", edits_phrase(&survey), tp_count_phrase(survey.calls),
                      fabs(survey.calls - 1) < 1e-3 ? "call" : "calls, such as");
        tp_add_detail(finding, "%s %s -> %s", tp_quoted(survey.example[TP_AFTER].op),
                      tensors_phrase(before, after, strides), tensors_phrase(after, before, strides));
    }
    for (enum aspect aspect = 0; aspect < ASPECTS; aspect++)
        tp_table_release(&survey.edits[aspect]);
}
