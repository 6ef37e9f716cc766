// GPU time by what the program asked for: phase, module, operator, inputs, line and kernel. Operators are
// recorded in sampled steps only, so these rows cover a part of the runs that the table of kernels has.
// One thread at a time.
#pragma once

#include "converters/profile/names.h"
#include "converters/util/map.h"

// Not Tpagent__Phase, which tells warm-up from steady work. The numbers are part of the file format.
enum tp_model_phase {
    TP_PHASE_UNKNOWN,
    TP_PHASE_FORWARD,
    TP_PHASE_RECOMPUTATION,
    TP_PHASE_BACKWARD,
    TP_PHASE_OPTIMIZER,
};

enum {
    TP_MODEL_PHASES = TP_PHASE_OPTIMIZER + 1,
    TP_LISTED_STEPS = 8,
};

// In place of a kernel's name, for the transfers that an operator asked for. They have time but no runs.
#define TP_COPY_NAME "(copy)"
#define TP_MEMSET_NAME "(memset)"

// Indexed by phase, such as "forward".
extern const char *const tp_model_phase_names[TP_MODEL_PHASES];

// Every pointer is from one tp_names, and NULL where nothing was observed or the part was given up.
struct tp_operator_key {
    // The innermost module: function is its whole path, file its class, and caller the module around it.
    // The outermost is always a root, which has its class in place of a path.
    const struct tp_call *module;
    // The program's own scopes, as in "Optimizer.step#AdamW.step" or "outer > inner".
    const char *scope;
    // The operator that the program called, such as "aten::linear". In the backward pass, the forward one.
    const char *outer;
    // The innermost operator, which launched the kernel: "aten::mm". For a fused kernel,
    // "aten::add+aten::mul".
    const char *name;
    // That operator's tensors by position, such as "1" = "bfloat16[1024,32000]:stride[1,1024]".
    const struct tp_facts *inputs;
    // For a fused kernel, the model's lines that it came from: "FILE:LINE in FUNCTION" = the line's text.
    const struct tp_facts *lines;
    // The Python stack. In the backward pass, that of the forward operator.
    const struct tp_call *stack;
    const char *kernel;
    // An enum tp_model_phase. As wide as a pointer, so that keys have no padding and compare by their bytes.
    uintptr_t phase;
};

// An operator's call and its work count in the row of its first kernel. Sum over kernels before dividing.
struct tp_operator_figures {
    double calls;
    double runs;
    double total_ns;
    // Derived from the inputs. 0 where they do not tell.
    double flops;
    // The part of flops that a causal mask lets a kernel skip.
    double masked_flops;
    double bytes;
};

struct tp_operator_row {
    struct tp_operator_key key;
    struct tp_operator_figures figures;
};

// Empty when zeroed.
struct tp_operator_table {
    TP_ARRAY(struct tp_operator_row) rows;
    // The rows' keys, in the same order. Only a table that still grows has it.
    struct tp_map positions;
};

// What a process's summary keeps. Its tables are empty without operators.
struct tp_operators {
    // Every timed run of the sampled steps is in one row, whether or not it had an operator.
    struct tp_operator_table kernels;
    // Entries into compiled regions: name, stack and calls.
    struct tp_operator_table regions;
    // How many whole steps the rows hold, and the numbers of the first few. 0 without steps.
    double steps;
    uint32_t step_numbers[TP_LISTED_STEPS];
    size_t listed_steps;
    // No steady step was sampled, so the rows are from warm-up.
    bool warm_up;
};

static inline bool tp_has_context(const struct tp_operator_key *key)
{
    return key->phase != TP_PHASE_UNKNOWN || key->module || key->scope || key->name;
}

// Both are NULL where it is unknown.
static inline const char *tp_phase_name(const struct tp_operator_key *key)
{
    return key->phase == TP_PHASE_UNKNOWN ? NULL : tp_model_phase_names[key->phase];
}

static inline const char *tp_module_name(const struct tp_operator_key *key)
{
    return key->module ? key->module->function : NULL;
}

static inline bool tp_is_transfer(const struct tp_operator_key *key)
{
    return key->kernel &&
           (strcmp(key->kernel, TP_COPY_NAME) == 0 || strcmp(key->kernel, TP_MEMSET_NAME) == 0);
}

// The position of the key's row, which is added if it is new.
size_t tp_operator_position(struct tp_operator_table *table, const struct tp_operator_key *key);
void tp_operator_figures_add(struct tp_operator_figures *sum, const struct tp_operator_figures *more,
                             double scale);
// Adds scale times the row's figures to the row that has its key.
void tp_operator_table_add(struct tp_operator_table *table, const struct tp_operator_row *row, double scale);
// By falling time, and in their former order among equals. No row can be added afterwards.
void tp_operator_table_sort(struct tp_operator_table *table);
struct tp_operator_figures tp_operator_table_total(const struct tp_operator_table *table);
void tp_operator_table_release(struct tp_operator_table *table);
void tp_operators_release(struct tp_operators *operators);

// The module with '*' for each number in its path, as in "layers.*.mlp". Accepts NULL.
const struct tp_call *tp_fold_layers(struct tp_names *names, const struct tp_call *module);
// "bfloat16[8192,1024], bfloat16[1024,32000]", which the caller frees.
char *tp_inputs_text(const struct tp_facts *inputs, bool with_strides);
// Sorts a fused kernel's lines by file and number, and interns them.
const struct tp_facts *tp_sorted_lines(struct tp_names *names, struct tp_fact *lines, size_t count);
// "model.py:12,14 norm.py:3", which the caller frees.
char *tp_lines_text(const struct tp_facts *lines);
// For flame graphs: the phase, the stack, the module with its layers folded, and the operator. Those that
// are no frames have neither file nor line. The key may be of other names.
const struct tp_call *tp_context_stack(struct tp_names *names, const struct tp_operator_key *key);
