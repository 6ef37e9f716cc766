#include "converters/collect/step_loads.h"

#include "converters/collect/facts.h"
#include "converters/knowledge/model_input.h"
#include "converters/profile/load.h"
#include "converters/util/median.h"

enum {
    // A summary keeps this many of a GPU's sizes as they are. Until then there is room for their order to
    // settle.
    KEPT_ROWS = 256,
    MAX_ROWS = 16 * KEPT_ROWS,
    KEPT_SIGNATURES = 32,
};

struct tp_step_loads tp_step_loads_make(const struct tp_steps *steps, struct tp_names *names)
{
    return (struct tp_step_loads){steps, names,
                                  .launches = tp_alloc(steps->list.count, sizeof(struct tp_step_launches))};
}

void tp_step_loads_release(struct tp_step_loads *loads)
{
    free(loads->launches);
    free(loads->inputs.items);
}

// The outermost operator has the tensor as the program passed it, before any reshaping.
static struct tp_scope_input describe_input(struct tp_names *names, const struct tp_scope *scope)
{
    Tpagent__ScopePhase phase = scope->facts->phase;
    if (phase != TPAGENT__SCOPE_PHASE__SCOPE_PHASE_FORWARD &&
        phase != TPAGENT__SCOPE_PHASE__SCOPE_PHASE_UNKNOWN)
        return (struct tp_scope_input){.text = ""};
    const Tpagent__Tensor *input = NULL;
    uint32_t samples = 0;
    for (; scope; scope = scope->parent) {
        const Tpagent__Tensor *own =
            scope->inputs ? tp_data_input(scope->facts->name, scope->inputs->facts) : NULL;
        input = own ? own : input;
        samples = own ? tp_samples_in(scope->facts->name, own) : samples;
    }
    if (!input)
        return (struct tp_scope_input){.text = ""};
    TP_SCOPED(tp_buffer) text = {0};
    tp_write_tensor_text(&text, input);
    return (struct tp_scope_input){tp_names_text(names, tp_buffer_string(&text)), samples};
}

void tp_note_step_scope(struct tp_step_loads *loads, struct tp_step_launches *own,
                        const struct tp_scope *scope, struct tp_work *work)
{
    work->is_backward = scope->facts->phase == TPAGENT__SCOPE_PHASE__SCOPE_PHASE_BACKWARD;
    while (loads->inputs.count <= scope->facts->id)
        TP_PUSH(loads->inputs, (struct tp_scope_input){0});
    struct tp_scope_input *input = &loads->inputs.items[scope->facts->id];
    *input = input->text ? *input : describe_input(loads->names, scope);
    if (!*input->text)
        return;
    own->input = own->input ? own->input : input->text;
    work->has_input = true;
    work->samples = input->samples;
}

static const struct tp_step_launches *launches_of(const struct tp_step_loads *loads,
                                                  const struct tp_step *step)
{
    return &loads->launches[step - loads->steps->list.items];
}

struct tp_key tp_size_of_step(const struct tp_step_loads *loads, const struct tp_swept_step *swept)
{
    const struct tp_step *step = swept->step;
    struct tp_key key = tp_kind_key(loads->names, loads->steps, step->kind);
    key.requests = tp_size_class(step->load.requests);
    key.samples = tp_size_class(step->load.samples);
    key.tokens = tp_size_class(step->load.tokens);
    if (!swept->was_seen)
        return key;
    const struct tp_step_launches *launches = launches_of(loads, step);
    key.graph = launches->replays ? (uint64_t)launches->graph + 1 : 0;
    key.blocks = !key.requests && !key.samples && !key.tokens ? tp_size_class(launches->blocks) : 0;
    key.next_blocks = key.blocks ? swept->next_blocks : 0;
    return key;
}

void tp_file_step_load(const struct tp_step_loads *loads, struct tp_table *rows,
                       const struct tp_swept_step *swept)
{
    if (rows->rows.count >= MAX_ROWS)
        tp_trim_loads(rows, MAX_ROWS / 4);
    const struct tp_step *step = swept->step;
    struct tp_key key = tp_size_of_step(loads, swept);
    key.slowed = !swept->in_step_time;
    const struct tp_load *load = &step->load;
    bool is_padded = load->tokens && load->padded_tokens >= load->tokens;
    struct tp_measures own = {.count = 1,
                              .ns = (double)swept->ns,
                              .steps = swept->was_seen,
                              .calls = swept->was_seen ? launches_of(loads, step)->replays : 0,
                              .requests = load->requests,
                              .samples = load->samples,
                              .tokens = load->tokens,
                              .padded_tokens = is_padded ? load->padded_tokens : 0,
                              .padding = is_padded ? load->padded_tokens - load->tokens : 0,
                              .compute_ns = (double)swept->compute_ns,
                              .own_ns = roundf(swept->own_ns),
                              .brief_host_ns = (double)swept->host.brief_ns,
                              .long_host_ns = (double)swept->host.long_ns};
    struct tp_row *row = tp_table_row(rows, &key);
    tp_stats_add_times(&row->stats, swept->ns, step->weight);
    tp_measures_add(&row->sum, &own, step->weight);
}

void tp_describe_sizes(const struct tp_step_loads *loads, Tpagent__Steps *result, struct tp_arena *memory)
{
    TP_FREED TP_ARRAY(uint64_t) samples = {0}, signatures = {0};
    TP_EACH(step, loads->steps->list) {
        if (!step->observed || step->warm_up || tp_step_is_beside(loads->steps, step))
            continue;
        TP_PUSH(signatures, launches_of(loads, step)->signature);
        if (step->has_operators)
            TP_PUSH(samples, launches_of(loads, step)->samples);
    }
    // An epoch's last batch is smaller, and batches that fill a budget of tokens all differ.
    uint64_t median = tp_quantile_of(samples.items, samples.count, 0.5), agreeing = 0;
    TP_EACH(count, samples)
        agreeing += *count == median;
    result->input_samples = 2 * agreeing > samples.count ? median : 0;
    TP_SORT(signatures, tp_compare_uint64);
    result->signatures = tp_arena_alloc(memory, KEPT_SIGNATURES * sizeof *result->signatures);
    for (size_t i = 0; i < signatures.count && result->n_signatures < KEPT_SIGNATURES; i++)
        if (signatures.items[i] != (i ? signatures.items[i - 1] : 0))
            result->signatures[result->n_signatures++] = (uint32_t)signatures.items[i];
}

void tp_store_step_loads(const struct tp_step_loads *loads, struct tp_table *rows, uint32_t device,
                         struct tp_table *stored)
{
    // A step with operators is not timed, so its input goes to the others of its size.
    TP_SCOPED(tp_map) inputs = {0};
    TP_EACH(step, loads->steps->list) {
        const struct tp_step_launches *own = launches_of(loads, step);
        // Operators that came on during a step have missed its first layer.
        if (!own->input || !step->observed || step->warm_up || (step->probed && !step->has_operators))
            continue;
        struct tp_key size = tp_size_of_step(loads, &(struct tp_swept_step){step, .was_seen = true});
        if (size.blocks)
            tp_map_put(&inputs, &size, sizeof size)->value = (void *)own->input;
    }
    tp_trim_loads(rows, KEPT_ROWS);
    TP_EACH(row, rows->rows) {
        struct tp_key key = tp_key_by(&row->key, ~TP_BY(slowed));
        key.detail = tp_map_get(&inputs, &key, sizeof key);
        key.slowed = row->key.slowed;
        key.device = device;
        tp_table_add(stored, &key, row);
    }
}
