#include "converters/findings/input_changes.h"

#include <math.h>
#include <stdio.h>

// Of the change that is being explained.
#define LEAST_SHARE 0.2

enum {
    // Of the inputs that one side of a place has and the other lacks, this many are paired.
    PAIRED_INPUTS = 8,
    SHOWN_EDITS = 3,
    SHOWN_TENSORS = 3,
};

enum aspect {
    TYPE,
    SHAPE,
    LAYOUT,
    ASPECTS,
};

// One thing that became another, such as the size 32000 or the type bfloat16.
struct edit {
    enum aspect aspect;
    char text[64];
    double effect_ns;
};

// The inputs of one operator at one place that only one side has, by falling weight.
struct place {
    const struct tp_cost_group *inputs[TP_SIDES][PAIRED_INPUTS];
    size_t counts[TP_SIDES];
};

struct survey {
    double direction;
    // From an edit's text to the edit.
    struct tp_map edits;
    double effect_ns[ASPECTS];
    // The calls whose inputs changed, and the pair that moved most.
    double calls;
    const struct tp_cost *example[TP_SIDES];
    double example_ns;
    double explained_ns;
};

static struct tp_cost_key place_key(const struct tp_cost *cost)
{
    const struct tp_key *key = &cost->key;
    return (struct tp_cost_key){
        {(uintptr_t)key->op, (uintptr_t)(key->module ? key->module->function : NULL), key->phase}};
}

static struct tp_cost_key inputs_key(const struct tp_cost *cost)
{
    struct tp_cost_key key = place_key(cost);
    key.parts[3] = (uintptr_t)cost->key.inputs;
    return cost->key.op && cost->key.inputs ? key : (struct tp_cost_key){{0}};
}

static size_t note_edit(struct survey *survey, enum aspect aspect, const char *before, size_t before_size,
                        const char *after, size_t after_size, double effect_ns)
{
    if (before_size == after_size && memcmp(before, after, before_size) == 0)
        return 0;
    struct edit new = {.aspect = aspect};
    snprintf(new.text, sizeof new.text, "%.*s -> %.*s", (int)before_size, before, (int)after_size, after);
    if (survey) {
        struct tp_map_entry *entry = tp_map_put_text(&survey->edits, new.text);
        struct edit *edit = entry->value = entry->value ? entry->value : tp_memdup(&new, sizeof new);
        edit->effect_ns += effect_ns;
    }
    return 1;
}

// Counts by aspect what differs between two tensors, such as "bfloat16[8,4]:stride[1,8]". Notes the edits in
// survey, unless that is NULL.
static void compare_tensors(struct survey *survey, const char *before, const char *after, double effect_ns,
                            size_t differences[ASPECTS])
{
    size_t sizes[] = {strcspn(before, "["), strcspn(after, "[")};
    differences[TYPE] += note_edit(survey, TYPE, before, sizes[0], after, sizes[1], effect_ns);
    size_t edits = 0;
    for (before += sizes[0], after += sizes[1]; *before && *after && *before != ']' && *after != ']';
         before += sizes[0], after += sizes[1]) {
        sizes[0] = strcspn(++before, ",]");
        sizes[1] = strcspn(++after, ",]");
        edits += note_edit(survey, SHAPE, before, sizes[0], after, sizes[1], effect_ns);
    }
    edits += *before != *after;
    differences[SHAPE] += edits;
    // Strides follow sizes, so they are news only where the sizes stayed.
    differences[LAYOUT] += !edits && strcmp(before, after) != 0;
}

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

// Pairs each of the new run's inputs with the most similar that is left of the old run's.
static void survey_place(struct survey *survey, struct place *place)
{
    for (size_t i = 0; i < place->counts[TP_AFTER] && place->counts[TP_BEFORE]; i++) {
        const struct tp_cost_group *after = place->inputs[TP_AFTER][i];
        const struct tp_cost_group **olds = place->inputs[TP_BEFORE];
        const struct tp_facts *inputs = after->top[TP_AFTER]->key.inputs;
        size_t best = 0;
        for (size_t k = 0, fewest = SIZE_MAX; k < place->counts[TP_BEFORE]; k++) {
            size_t differences = compare_inputs(NULL, olds[k]->top[TP_BEFORE]->key.inputs, inputs, 0);
            best = differences < fewest ? k : best;
            fewest = TP_MIN(fewest, differences);
        }
        const struct tp_cost_group *before = olds[best];
        olds[best] = olds[--place->counts[TP_BEFORE]];
        double effect_ns = survey->direction * (tp_group_effect_ns(after) + tp_group_effect_ns(before));
        compare_inputs(survey, before->top[TP_BEFORE]->key.inputs, inputs, effect_ns);
        survey->calls += after->sides[TP_AFTER].calls;
        survey->explained_ns += effect_ns;
        // The forward pass has the shapes that the user wrote.
        double rank_ns = effect_ns * (after->top[TP_AFTER]->key.phase == TP_PHASE_BACKWARD ? 0.25 : 1);
        if (rank_ns > survey->example_ns) {
            survey->example_ns = rank_ns;
            survey->example[TP_BEFORE] = before->top[TP_BEFORE];
            survey->example[TP_AFTER] = after->top[TP_AFTER];
        }
    }
}

static void survey_costs(struct survey *survey, const struct tp_costs *costs)
{
    struct tp_cost_groups groups = tp_group_costs(costs, inputs_key, 1);
    struct tp_map places = {0};
    // Inputs that only the new run has are at the front, and those of the old one at the back.
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        for (size_t i = 0; i < groups.list.count; i++) {
            const struct tp_cost_group *group =
                &groups.list.items[side == TP_AFTER ? i : groups.list.count - 1 - i];
            if (group->top[!side])
                continue;
            struct tp_cost_key key = place_key(group->top[side]);
            struct tp_map_entry *entry = tp_map_put(&places, &key, sizeof key);
            struct place *place = entry->value = entry->value ? entry->value : tp_alloc(1, sizeof *place);
            if (place->counts[side] < PAIRED_INPUTS)
                place->inputs[side][place->counts[side]++] = group;
        }
    }
    for (size_t i = 0; i < places.entries.count; i++)
        survey_place(survey, places.entries.items[i].value);
    tp_map_free(&places, free);
    free(groups.list.items);
}

// The first few tensors, of all or of those that differ from other's.
static char *tensors_text(const struct tp_facts *inputs, const struct tp_facts *other, bool all, bool strides)
{
    struct tp_buffer text = {0};
    for (size_t i = 0, shown = 0; i < inputs->count && shown <= SHOWN_TENSORS; i++) {
        const char *tensor = inputs->items[i].value;
        if (!all && i < other->count && other->items[i].value == tensor)
            continue;
        tp_buffer_text(&text, shown ? ", " : "");
        if (shown++ == SHOWN_TENSORS)
            tp_buffer_text(&text, "...");
        else
            tp_buffer_add(&text, tensor, strcspn(tensor, strides ? "" : ":"));
        tp_buffer_text(&text, strides && shown <= SHOWN_TENSORS && !strchr(tensor, ':') ? ":contiguous" : "");
    }
    return tp_buffer_take(&text);
}

static void say_example(struct tp_diff_finding *finding, const struct survey *survey, bool strides)
{
    const struct tp_facts *before = survey->example[TP_BEFORE]->key.inputs;
    const struct tp_facts *after = survey->example[TP_AFTER]->key.inputs;
    struct tp_buffer phrase = {0};
    tp_quote(&phrase, survey->example[TP_AFTER]->key.op);
    tp_buffer_char(&phrase, ' ');
    tp_quote_owned(&phrase, tensors_text(before, after, !strides, strides));
    tp_buffer_text(&phrase, " -> ");
    tp_quote_owned(&phrase, tensors_text(after, before, !strides, strides));
    tp_add_detail(finding, &phrase);
}

// Takes the edits that it names out of the running.
static void say_edits(struct tp_buffer *phrase, struct survey *survey, enum aspect aspect)
{
    for (size_t shown = 0; shown < SHOWN_EDITS; shown++) {
        struct edit *best = NULL;
        for (size_t i = 0; i < survey->edits.entries.count; i++) {
            struct edit *edit = survey->edits.entries.items[i].value;
            if (edit->aspect == aspect &&
                edit->effect_ns > (best ? best->effect_ns : survey->effect_ns[aspect] / 20))
                best = edit;
        }
        if (!best)
            return;
        tp_buffer_text(phrase, shown ? ", " : " ");
        tp_quote(phrase, best->text);
        best->effect_ns = 0;
    }
}

void tp_describe_input_changes(struct tp_diff_finding *finding, const struct tp_costs *costs,
                               double direction)
{
    static const char *const names[ASPECTS] = {[TYPE] = "type", [SHAPE] = "shape", [LAYOUT] = "layout"};
    struct survey survey = {.direction = direction};
    survey_costs(&survey, costs);
    double least_ns = LEAST_SHARE * fabs(finding->after_ns - finding->before_ns);
    if (survey.example[TP_AFTER] && survey.explained_ns > least_ns) {
        struct tp_buffer phrase = {0};
        for (enum aspect aspect = 0; aspect < ASPECTS; aspect++) {
            if (survey.effect_ns[aspect] < LEAST_SHARE * survey.explained_ns)
                continue;
            tp_buffer_printf(&phrase, "%s%s", phrase.size ? " and " : "other ", names[aspect]);
            say_edits(&phrase, &survey, aspect);
        }
        tp_buffer_text(&phrase, " in ");
        tp_say_count(&phrase, survey.calls);
        tp_buffer_text(&phrase, fabs(survey.calls - 1) < 1e-3 ? " call:" : " calls, such as:");
        tp_add_detail(finding, &phrase);
        say_example(finding, &survey, survey.effect_ns[LAYOUT] > survey.explained_ns / 2);
    }
    tp_map_free(&survey.edits, free);
}
