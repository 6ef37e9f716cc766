// Every row has facets: its module and those around it, its phase, its operator, the lines of its stack. The
// search starts from all rows, and keeps those that have one more facet for as long as that scores better. A
// set of rows scores what it explains of the change, less a part of what it would have gained had everything
// grown alike. So a change that is spread evenly stays whole, and a concentrated one shrinks to its source.
#include "converters/compare/hotspot.h"

#include "converters/knowledge/kinds.h"

// Below 1, so that the whole scores above nothing, and a part must hold more of the change than of the time.
#define EVEN_GROWTH_WEIGHT 0.6
// A set that grew by more than the whole has probably taken over the work of rows that it leaves out.
#define OVERSHOOT_WEIGHT 0.25
// A facet that this share of a set has describes the set. A stray sample must not hide its line.
#define COMMON_SHARE 0.99
// By this share of the change a facet must raise the score: every word in the answer must earn its place.
#define WORD_PRICE 0.05

// Of those that say the same, the first is used.
enum facet_kind {
    MODULE,
    SCOPE,
    PHASE,
    MODULE_CLASS,
    LINE,
    FUNCTION,
    OPERATOR,
    KIND,
    FACET_KINDS,
};

struct sums {
    // On the side that has less, and how much more the other has.
    double base;
    double growth;
    double weight;
    size_t rows;
};

struct facet {
    enum facet_kind kind;
    const char *text;
    // For modules and frames. A frame is from the heaviest row, of the new run if it has any.
    const struct tp_call *call;
    double call_weight;
    // Over the rows that are kept so far.
    struct sums sums;
    // The last row that was given it, plus 1.
    size_t last_row;
};

struct row {
    const struct tp_row *cost;
    enum tp_side side;
    double value;
    // Its part of search.row_facets.
    size_t first_facet;
    size_t end_facet;
};

struct search {
    struct tp_names *names;
    double direction;
    // The values are struct facet.
    struct tp_map facets;
    TP_ARRAY(struct facet *) row_facets;
    // Those that are kept so far.
    TP_ARRAY(struct row) rows;
    struct sums all;
    // From a root's class to its struct instances.
    struct tp_map classes;
};

// How many names the models of a class have: in each run, and in both.
struct instances {
    size_t names[TP_SIDES];
    size_t common;
};

// To the latest row. A facet is known by its kind, its text and an interned place.
static void add_facet(struct search *search, enum facet_kind kind, const char *text, const void *place,
                      const struct tp_call *call)
{
    if (!text)
        return;
    struct row *row = &search->rows.items[search->rows.count - 1];
    const uintptr_t key[] = {kind, (uintptr_t)text, (uintptr_t)place};
    struct facet *facet = tp_map_value(&search->facets, key, sizeof key, sizeof *facet);
    double weight = row->side == TP_AFTER ? row->value : -1 / (1 + row->value);
    if (!facet->last_row || weight > facet->call_weight)
        *facet = (struct facet){kind, text, call, weight, .last_row = facet->last_row};
    if (facet->last_row != search->rows.count)
        TP_PUSH(search->row_facets, facet);
    facet->last_row = search->rows.count;
    row->end_facet = search->row_facets.count;
}

static const struct tp_call *named_root(const struct tp_call *module)
{
    const struct tp_call *root = module ? tp_outermost_call(module) : NULL;
    return root && root->source[0] ? root : NULL;
}

static struct instances *instances_of(struct search *search, const struct tp_call *root)
{
    return tp_map_value(&search->classes, (const void *)&root->function, sizeof root->function,
                        sizeof(struct instances));
}

static void count_instances(struct search *search, const struct tp_cost_pair *costs)
{
    TP_SCOPED(tp_map) seen = {0};
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        TP_EACH(row, costs->sides[side].rows) {
            const struct tp_call *root = named_root(row->key.module);
            bool *sides = root ? tp_map_value(&seen, (const void *)&root, sizeof(void *), TP_SIDES) : NULL;
            if (!root || sides[side])
                continue;
            sides[side] = true;
            instances_of(search, root)->names[side]++;
            instances_of(search, root)->common += sides[TP_BEFORE] && sides[TP_AFTER];
        }
    }
}

// A module of one among several models of a class, such as "teacher.layers.3". A model that was renamed, or
// has no name in one run, would seem new.
static void add_instance_facet(struct search *search, const struct tp_call *module)
{
    const struct tp_call *root = named_root(module);
    struct instances counts = root ? *instances_of(search, root) : (struct instances){0};
    size_t before = counts.names[TP_BEFORE], after = counts.names[TP_AFTER];
    if (!counts.common || counts.common < TP_MIN(before, after) || TP_MAX(before, after) < 2)
        return;
    TP_FREED char *path =
        module == root ? tp_strdup(root->source) : tp_sprintf("%s.%s", root->source, module->function);
    struct tp_call call = {
        .caller = module, .function = tp_names_text(search->names, path), .file = module->file};
    add_facet(search, MODULE, call.function, root, tp_names_call(search->names, call));
}

static void add_row(struct search *search, const struct tp_row *cost, enum tp_side side, double value)
{
    const struct tp_key *key = &cost->key;
    TP_PUSH(search->rows, (struct row){cost, side, value, search->row_facets.count, 0});
    const struct tp_call *modules[] = {key->module, tp_fold_layers(search->names, key->module)};
    for (size_t i = 0; i < TP_COUNT(modules); i++) {
        for (const struct tp_call *module = modules[i]; module; module = module->caller) {
            add_facet(search, MODULE, module->function, NULL, module);
            add_instance_facet(search, module);
            add_facet(search, MODULE_CLASS, module->file[0] ? module->file : NULL, NULL, NULL);
        }
    }
    if (key->kernel) {
        add_facet(search, SCOPE, key->scope, NULL, NULL);
        add_facet(search, PHASE, tp_phase_name(key), NULL, NULL);
        add_facet(search, OPERATOR, key->outer, NULL, NULL);
        add_facet(search, OPERATOR, key->op, NULL, NULL);
        add_facet(search, KIND, key->work_kind != TP_KIND_OTHER ? tp_work_kind_names[key->work_kind] : NULL,
                  NULL, NULL);
    }
    const struct tp_call *innermost = tp_asking_call(tp_cost_stack(key));
    // Modules locate a kernel. A framework's host code has only its functions.
    bool takes_all = !key->kernel && tp_is_in_framework(innermost);
    for (const struct tp_call *call = innermost, *callee = NULL; call; callee = call, call = call->caller) {
        if (call != innermost && !takes_all && !tp_is_own_line(call, callee))
            continue;
        add_facet(search, LINE, call->function, tp_line_identity(search->names, call), call);
        add_facet(search, FUNCTION, call->function, tp_names_text(search->names, tp_base_name(call->file)),
                  call);
    }
}

static void add_to_sums(struct sums *sums, const struct search *search, const struct row *row)
{
    bool grown = (row->side == TP_AFTER) == (search->direction > 0);
    sums->base += grown ? 0 : row->value;
    sums->growth += grown ? row->value : -row->value;
    sums->weight += row->value;
    sums->rows++;
}

// Sums the kept rows, and for each facet those that have it.
static struct sums sum_rows(struct search *search)
{
    struct sums sums = {0};
    TP_EACH(entry, search->facets.entries)
        ((struct facet *)entry->value)->sums = sums;
    TP_EACH(row, search->rows) {
        add_to_sums(&sums, search, row);
        for (size_t i = row->first_facet; i < row->end_facet; i++)
            add_to_sums(&search->row_facets.items[i]->sums, search, row);
    }
    return sums;
}

// As a share of the whole change.
static double score_of(const struct search *search, const struct sums *part, const struct sums *whole)
{
    double overshoot = fmax(part->growth - whole->growth, 0);
    double explained = part->growth - overshoot - OVERSHOOT_WEIGHT * fmin(overshoot, whole->growth);
    return explained / search->all.growth -
           (part->base > 0 ? EVEN_GROWTH_WEIGHT * part->base / search->all.base : 0);
}

static bool says_more(const struct facet *a, const struct facet *b)
{
    return a->call && b->call && a->call->depth != b->call->depth ? a->call->depth > b->call->depth
                                                                  : a->kind < b->kind;
}

static const struct facet *best_facet(const struct search *search, const struct sums *kept)
{
    const struct facet *best = NULL;
    double best_score = score_of(search, kept, kept);
    TP_EACH(entry, search->facets.entries) {
        const struct facet *facet = entry->value;
        if (facet->sums.growth <= 0 || facet->sums.rows == kept->rows)
            continue;
        // A module is what people look for first, so it is paid to come.
        double score =
            score_of(search, &facet->sums, kept) + (facet->kind == MODULE ? WORD_PRICE : -WORD_PRICE);
        if (score > best_score || (best && score == best_score && says_more(facet, best))) {
            best = facet;
            best_score = score;
        }
    }
    return best;
}

static void keep_rows_with(struct search *search, const struct facet *facet)
{
    size_t kept = 0;
    TP_EACH(row, search->rows)
        for (size_t i = row->first_facet; i < row->end_facet; i++)
            if (search->row_facets.items[i] == facet)
                search->rows.items[kept++] = *row;
    search->rows.count = kept;
}

static void describe(struct tp_hotspot *hotspot, const struct facet *facet)
{
    const char **texts[FACET_KINDS] = {[MODULE_CLASS] = &hotspot->module_class,
                                       [SCOPE] = &hotspot->scope,
                                       [PHASE] = &hotspot->phase,
                                       [OPERATOR] = &hotspot->operator_name,
                                       [KIND] = &hotspot->kind};
    if (texts[facet->kind]) {
        *texts[facet->kind] = facet->text;
    } else if (facet->kind == MODULE) {
        // A row lists its module before the folded one, so at equal depth the exact path stays.
        if (!hotspot->module || facet->call->depth > hotspot->module->depth)
            hotspot->module = facet->call;
    } else if (!hotspot->frame || facet->call->depth > hotspot->frame->depth ||
               (facet->call->depth == hotspot->frame->depth && facet->kind == LINE)) {
        hotspot->frame = facet->call;
        hotspot->whole_function = facet->kind == FUNCTION;
    }
}

// Adds what the kept rows have in common anyway, where that helps to find them in the program.
static void describe_common(struct tp_hotspot *hotspot, const struct search *search, const struct sums *kept)
{
    bool has_kernels = search->rows.count && search->rows.items[0].cost->key.kernel;
    TP_EACH(entry, search->facets.entries) {
        const struct facet *facet = entry->value;
        bool helps = facet->kind == MODULE || facet->kind == SCOPE || (facet->call && !has_kernels);
        if (helps && facet->sums.rows && facet->sums.weight >= COMMON_SHARE * kept->weight)
            describe(hotspot, facet);
    }
}

static void move_rows(struct tp_cost_pair *from, struct tp_cost_pair *to, const struct search *search)
{
    size_t moved = 0;
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        size_t left = 0;
        TP_EACH(row, from->sides[side].rows) {
            bool is_kept = moved < search->rows.count && search->rows.items[moved].cost == row;
            moved += is_kept;
            if (is_kept)
                tp_add_cost(to, side, row->key, row->sum);
            else
                from->sides[side].rows.items[left++] = *row;
        }
        from->sides[side].rows.count = left;
    }
}

struct tp_hotspot tp_take_hotspot(struct tp_cost_pair *costs, const struct tp_key *cause,
                                  enum tp_cost_measure measure, double direction)
{
    struct search search = {.names = costs->names, .direction = direction};
    count_instances(&search, costs);
    for (enum tp_side side = 0; side < TP_SIDES; side++) {
        TP_EACH(row, costs->sides[side].rows) {
            struct tp_key own = tp_by_cause(costs->names, row);
            if (!cause || memcmp(&own, cause, sizeof own) == 0)
                add_row(&search, row, side, tp_measured(&row->sum, measure));
        }
    }
    struct tp_hotspot hotspot = {.costs.names = costs->names};
    struct sums kept = search.all = sum_rows(&search);
    for (const struct facet *facet; search.all.growth > 0 && (facet = best_facet(&search, &kept));) {
        describe(&hotspot, facet);
        keep_rows_with(&search, facet);
        kept = sum_rows(&search);
    }
    describe_common(&hotspot, &search, &kept);
    move_rows(costs, &hotspot.costs, &search);
    tp_map_release(&search.facets);
    tp_map_release(&search.classes);
    free(search.row_facets.items);
    free(search.rows.items);
    return hotspot;
}
