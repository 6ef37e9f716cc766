#include "converters/findings/operator_findings.h"

#include "common/glob.h"
#include "converters/knowledge/naming.h"
#include "converters/util/buffer.h"
#include "converters/util/text.h"
#include "converters/util/units.h"

#include <math.h>

// Of the compute time.
#define NOTABLE_SHARE 0.02
// A place is named if it has this much of a finding's time.
#define DOMINANT_SHARE 0.9

enum {
    // The tensor cores load 16 bytes at a time.
    ALIGNED_BYTES = 16,
};

struct search {
    // The modules in which attention was made of plain products, as keys of type struct tp_call *.
    struct tp_map math_modules;
};

static bool is_product(const struct tp_row *row)
{
    return row->key.work_kind == TP_KIND_GEMM || row->key.work_kind == TP_KIND_CONVOLUTION;
}

// The libraries say it in their kernels' names.
static bool is_off_tensor_cores(const struct search *search, const struct tp_row *row)
{
    (void)search;
    const char *kernel = row->key.kernel;
    return is_product(row) && (strstr(kernel, "_sgemm_") || tp_glob_match("*_f32f32_f32f32_*_ffma*", kernel));
}

static bool is_misaligned(const struct search *search, const struct tp_row *row)
{
    (void)search;
    const char *kernel = row->key.kernel;
    const char *align = strstr(kernel, "_align");
    long elements = align ? strtol(align + strlen("_align"), NULL, 10) : 0;
    long element_size = strstr(kernel, "f16") ? 2 : strstr(kernel, "_d884") ? 8 : 4;
    return is_product(row) && strstr(kernel, "tensorop") && elements > 0 &&
           elements < ALIGNED_BYTES / element_size;
}

static bool is_within_attention(const struct tp_key *key)
{
    return key->outer && strcmp(key->outer, "aten::scaled_dot_product_attention") == 0;
}

static bool is_math_attention(const struct search *search, const struct tp_row *row)
{
    return is_within_attention(&row->key) &&
           tp_map_get(&search->math_modules, (const void *)&row->key.module, sizeof(void *));
}

static struct tp_key by_module(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return (struct tp_key){.module = row->key.module};
}

static bool is_inside(const struct tp_call *module, const struct tp_call *outer)
{
    while (module && module != outer)
        module = module->caller;
    return module != NULL;
}

// The innermost module, or if folded the innermost kind of layer, that has nearly all of the time.
static const struct tp_call *dominant_module(struct tp_names *names, const struct tp_operator_group *group,
                                             bool folded)
{
    struct tp_operator_groups modules = tp_group_operators(names, group, by_module);
    for (size_t i = 0; folded && i < modules.list.count; i++)
        modules.list.items[i].key.module = tp_fold_layers(names, modules.list.items[i].key.module);
    const struct tp_call *outer = modules.list.items[0].key.module;
    for (; outer; outer = outer->caller) {
        double ns = 0;
        for (size_t i = 0; i < modules.list.count; i++)
            ns += is_inside(modules.list.items[i].key.module, outer) ? modules.list.items[i].sum.ns : 0;
        if (ns >= DOMINANT_SHARE * group->sum.ns)
            break;
    }
    tp_operator_groups_release(&modules);
    return outer;
}

static void write_place(struct tp_buffer *text, struct tp_names *names, const struct tp_operator_group *group)
{
    const struct tp_call *exact = dominant_module(names, group, false);
    const struct tp_call *folded = dominant_module(names, group, true);
    const struct tp_call *module = folded && (!exact || folded->depth > exact->depth) ? folded : exact;
    const struct tp_call *own = NULL;
    for (size_t i = 0; i < group->rows.count && !(own && own->line); i++)
        own = tp_user_call(group->rows.items[i]->key.stack);
    if (module) {
        tp_buffer_printf(text, ", in %s", module->function);
    } else if (own && own->line) {
        char *line = tp_call_text(own, false);
        tp_buffer_printf(text, ", such as at %s", line);
        free(line);
    }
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

static const struct rule {
    const char *kind;
    bool (*matches)(const struct search *search, const struct tp_row *row);
    const char *subject;
    const char *fault;
    const char *remedy;
} rules[] = {
    {"float32", is_off_tensor_cores, "float32 products", "off the tensor cores",
     "use bfloat16 or allow TF32"},
    {"misaligned", is_misaligned, "products", "with a misaligned size", "pad it to a multiple of 8"},
    {"math_attention", is_math_attention, "attention", "on the math back end",
     "check its types, its mask and sdpa_kernel"},
};

static char *describe(const struct tp_operator_profile *profile, const struct rule *rule,
                      const struct tp_operator_group *group)
{
    struct tp_buffer text = {0};
    double ns = group->sum.ns;
    struct tp_rate rate = tp_flop_rate(&group->sum);
    unsigned long size = rule->matches == is_misaligned ? odd_size(group->rows.items[0]->key.inputs) : 0;
    tp_buffer_text(&text, rule->subject);
    tp_buffer_printf(&text, " %s", rule->fault);
    if (size)
        tp_buffer_printf(&text, " (%lu)", size);
    write_place(&text, profile->names, group);
    if (group->sum.flops_ns >= DOMINANT_SHARE * ns)
        tp_buffer_printf(&text, ", at %s (derived)", tp_amount_figure(rate.per_second, "FLOP/s").text);
    tp_buffer_printf(&text, ": %s", rule->remedy);
    return tp_buffer_take(&text);
}

static int by_falling_time(const void *left, const void *right)
{
    return TP_COMPARE(((const struct tp_operator_finding *)right)->share,
                      ((const struct tp_operator_finding *)left)->share);
}

struct tp_operator_findings tp_find_operator_findings(const struct tp_operator_profile *profile)
{
    struct tp_operator_findings findings = {0};
    struct search search = {0};
    const struct tp_operator_group *all = &profile->all;
    double compute_ns = 0;
    for (size_t i = 0; i < all->rows.count; i++) {
        const struct tp_key *key = &all->rows.items[i]->key;
        if (!tp_is_transfer(key) && all->rows.items[i]->key.work_kind != TP_KIND_COMMUNICATION)
            compute_ns += all->rows.items[i]->sum.ns;
        if (is_within_attention(key) && key->op && strcmp(key->op, "aten::bmm") == 0)
            tp_map_put(&search.math_modules, (const void *)&key->module, sizeof(void *))->value = &search;
    }
    for (const struct rule *rule = rules; rule < rules + TP_COUNT(rules); rule++) {
        struct tp_operator_group group = {0};
        for (size_t i = 0; i < all->rows.count; i++) {
            if (tp_is_transfer(&all->rows.items[i]->key) || !rule->matches(&search, all->rows.items[i]))
                continue;
            TP_PUSH(group.rows, all->rows.items[i]);
            tp_measures_add(&group.sum, &all->rows.items[i]->sum, 1);
        }
        double ns = group.sum.ns;
        if (group.rows.count && ns > NOTABLE_SHARE * compute_ns)
            TP_PUSH(findings.list, (struct tp_operator_finding){rule->kind, ns / compute_ns,
                                                                describe(profile, rule, &group)});
        free(group.rows.items);
    }
    tp_map_release(&search.math_modules);
    TP_SORT(findings.list, by_falling_time);
    return findings;
}

void tp_operator_findings_release(struct tp_operator_findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++)
        free(findings->list.items[i].text);
    free(findings->list.items);
}
