#include "converters/findings/profile_findings.h"

// Of the compute time.
#define NOTABLE_SHARE 0.02
// A place is named if it has this much of a finding's time.
#define DOMINANT_SHARE 0.9

static const struct rule {
    const char *kind;
    // Of the kernel of a product. NULL for the rule on attention.
    bool (*matches)(const char *kernel);
    const char *fault;
    const char *remedy;
} rules[] = {
    {"float32", tp_is_off_tensor_cores, "float32 products off the tensor cores",
     "use bfloat16 or allow TF32"},
    {"misaligned", tp_is_misaligned, "products with a misaligned size", "pad it to a multiple of 8"},
    {"math_attention", NULL, "attention on the math back end", "check its types, its mask and sdpa_kernel"},
};

static bool is_named(const char *op, const char *name)
{
    return op && strcmp(op, name) == 0;
}

// math_modules has a row for each module in which attention was made of plain products.
static bool breaks(const struct rule *rule, const struct tp_key *key, struct tp_table *math_modules)
{
    if (rule->matches)
        return (key->work_kind == TP_KIND_GEMM || key->work_kind == TP_KIND_CONVOLUTION) &&
               rule->matches(key->kernel);
    return is_named(key->outer, TP_ATTENTION_OPERATOR) &&
           tp_table_find(math_modules, &(struct tp_key){.module = key->module});
}

// The innermost module, or if folded the innermost kind of layer, that has nearly all of the time.
static const struct tp_call *dominant_module(struct tp_names *names, const struct tp_operator_group *group,
                                             bool folded)
{
    TP_SCOPED(tp_table) modules = {0};
    TP_EACH(row, group->rows) {
        const struct tp_call *module = (*row)->key.module;
        for (module = folded ? tp_fold_layers(names, module) : module; module; module = module->caller)
            tp_table_row(&modules, &(struct tp_key){.module = module})->sum.ns += (*row)->sum.ns;
    }
    const struct tp_call *innermost = NULL;
    TP_EACH(row, modules.rows)
        if (row->sum.ns >= DOMINANT_SHARE * group->sum.ns &&
            (!innermost || row->key.module->depth > innermost->depth))
            innermost = row->key.module;
    return innermost;
}

static const char *place_text(struct tp_names *names, const struct tp_operator_group *group)
{
    const struct tp_call *exact = dominant_module(names, group, false);
    const struct tp_call *folded = dominant_module(names, group, true);
    const struct tp_call *module = folded && (!exact || folded->depth > exact->depth) ? folded : exact;
    if (module)
        return tp_text(", in %s", tp_quoted(module->function));
    TP_EACH(row, group->rows) {
        const struct tp_call *own = tp_user_call((*row)->key.stack);
        if (own && own->line)
            return tp_text(", such as at %s", tp_quoted(tp_temporary(tp_call_text(own, false))));
    }
    return "";
}

// The largest size among the inputs that is no multiple of 8, or 0.
static unsigned long odd_size(const struct tp_facts *inputs)
{
    unsigned long largest = 0;
    for (size_t i = 0; inputs && i < inputs->count; i++) {
        for (char *at = strchr(inputs->items[i].value, '['); at && (*at == '[' || *at == ',');) {
            unsigned long size = strtoul(at + 1, &at, 10);
            largest = size % 8 && size > largest ? size : largest;
        }
    }
    return largest;
}

static const char *title_of(struct tp_names *names, const struct rule *rule,
                            const struct tp_operator_group *group)
{
    unsigned long size = rule->matches == tp_is_misaligned ? odd_size(group->rows.items[0]->key.inputs) : 0;
    struct tp_rate rate = tp_limiting_rate(&group->sum);
    bool has_rate = rate.ns >= DOMINANT_SHARE * group->sum.ns;
    return tp_text("%s%s%s%s: %s", rule->fault, size ? tp_text(" (%lu)", size) : "", place_text(names, group),
                   has_rate ? tp_text(", at %s (derived)", tp_rate_text(rate)) : "", rule->remedy);
}

// If those products ran as fast as the step's others do.
static double avoidable_share(const struct tp_operator_profile *profile,
                              const struct tp_operator_group *group)
{
    const struct tp_effort *all = &profile->all.sum.products, *own = &group->sum.products;
    double others_ns = all->ns - own->ns;
    if (!(own->amount > 0 && others_ns > NOTABLE_SHARE * all->ns))
        return 0;
    return fmax(own->ns - own->amount * others_ns / (all->amount - own->amount), 0) / group->sum.ns;
}

struct tp_finding_list tp_find_operator_findings(const struct tp_operator_profile *profile)
{
    TP_SCOPED(tp_table) math_modules = {0};
    double compute_ns = 0;
    TP_EACH(row, profile->all.rows) {
        const struct tp_key *key = &(*row)->key;
        if (!tp_is_transfer(key) && key->work_kind != TP_KIND_COMMUNICATION)
            compute_ns += (*row)->sum.ns;
        if (is_named(key->outer, TP_ATTENTION_OPERATOR) && is_named(key->op, TP_MATH_ATTENTION_PRODUCT))
            tp_table_row(&math_modules, &(struct tp_key){.module = key->module});
    }
    struct tp_finding_list findings = {0};
    TP_EACH_IN(rule, rules, TP_COUNT(rules)) {
        struct tp_operator_group group = {0};
        TP_EACH(row, profile->all.rows) {
            if (tp_is_transfer(&(*row)->key) || !breaks(rule, &(*row)->key, &math_modules))
                continue;
            TP_PUSH(group.rows, *row);
            tp_measures_add(&group.sum, &(*row)->sum, 1);
        }
        if (group.rows.count && group.sum.ns > NOTABLE_SHARE * compute_ns)
            TP_PUSH(findings.list, (struct tp_finding){.kind = rule->kind,
                                                       .entry = TP_ENTRY_COMPUTE,
                                                       .title = title_of(profile->names, rule, &group),
                                                       .share = group.sum.ns / compute_ns,
                                                       .avoidable = avoidable_share(profile, &group)});
        free((void *)group.rows.items);
    }
    TP_SORT_BY(finding, findings.list, -finding->share);
    return findings;
}
