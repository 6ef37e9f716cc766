// What the dimensions of an operator's key mean, and how they are written. One thread at a time.
#pragma once

#include "converters/profile/table.h"

// In place of a kernel's name, for the transfers that an operator asked for. They have time but no runs.
#define TP_COPY_NAME "(copy)"
#define TP_MEMSET_NAME "(memset)"

static inline bool tp_has_context(const struct tp_key *key)
{
    return key->phase != TP_PHASE_UNKNOWN || key->module || key->scope || key->op;
}

// Both are NULL where it is unknown.
static inline const char *tp_phase_name(const struct tp_key *key)
{
    return key->phase == TP_PHASE_UNKNOWN ? NULL : tp_model_phase_names[key->phase];
}

static inline const char *tp_module_name(const struct tp_key *key)
{
    return key->module ? key->module->function : NULL;
}

static inline bool tp_is_transfer(const struct tp_key *key)
{
    return key->kernel &&
           (strcmp(key->kernel, TP_COPY_NAME) == 0 || strcmp(key->kernel, TP_MEMSET_NAME) == 0);
}

// The module with '*' for each number in its path, as in "layers.*.mlp". Accepts NULL.
const struct tp_call *tp_fold_layers(struct tp_names *names, const struct tp_call *module);
// "bfloat16[8192,1024], bfloat16[1024,32000]", which the caller frees.
char *tp_inputs_text(const struct tp_facts *inputs);
// Sorts a fused kernel's lines by file and number, and interns them.
const struct tp_facts *tp_sorted_lines(struct tp_names *names, struct tp_fact *lines, size_t count);
// "model.py:12,14 norm.py:3", which the caller frees.
char *tp_lines_text(const struct tp_facts *lines);
// For flame graphs: the phase, the stack, the module with its layers folded, and the operator. Those that
// are no frames have neither file nor line. The key may be of other names.
const struct tp_call *tp_context_stack(struct tp_names *names, const struct tp_key *key);
