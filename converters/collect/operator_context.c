#include "converters/collect/operator_context.h"

#include "converters/collect/facts.h"
#include "converters/knowledge/naming.h"
#include "converters/knowledge/xla.h"
#include "proto/format_limits.h"

#define KIND(name) TPAGENT__SCOPE_KIND__SCOPE_KIND_##name

enum {
    MAX_MODULE_DEPTH = 64,
    MAX_USER_SCOPES = 8,
    MAX_INPUTS = 8,
    MAX_FUSED_LINES = 32,
};

void tp_contexts_release(struct tp_contexts *contexts)
{
    tp_map_release(&contexts->known);
}

static bool is(const struct tp_scope *scope, Tpagent__ScopeKind kind)
{
    return scope && scope->facts->kind == kind;
}

static const struct tp_scope *enclosing(const struct tp_scope *scope, Tpagent__ScopeKind kind)
{
    while (scope && !is(scope, kind))
        scope = scope->parent;
    return scope;
}

struct tp_scope *tp_innermost_operator(struct tp_scope *scope)
{
    return is(scope, KIND(OPERATOR)) || is(scope, KIND(FUSION)) || is(scope, KIND(BACKWARD_NODE)) ? scope
                                                                                                  : NULL;
}

// The operator that the program called. That of a backward node is the one whose gradient it computes.
static const struct tp_scope *outermost_operator(const struct tp_scope *scope)
{
    while (is(scope, KIND(OPERATOR)) && tp_innermost_operator(scope->parent))
        scope = scope->parent;
    if (!is(scope, KIND(BACKWARD_NODE)) || !is(scope->forward, KIND(OPERATOR)))
        return scope;
    for (scope = scope->forward; is(scope->parent, KIND(OPERATOR));)
        scope = scope->parent;
    return scope;
}

static enum tp_model_phase phase_of(const struct tp_scope *scope)
{
    static const enum tp_model_phase phases[] = {
        [TPAGENT__SCOPE_PHASE__SCOPE_PHASE_FORWARD] = TP_PHASE_FORWARD,
        [TPAGENT__SCOPE_PHASE__SCOPE_PHASE_BACKWARD] = TP_PHASE_BACKWARD,
        [TPAGENT__SCOPE_PHASE__SCOPE_PHASE_RECOMPUTATION] = TP_PHASE_RECOMPUTATION,
        [TPAGENT__SCOPE_PHASE__SCOPE_PHASE_OPTIMIZER] = TP_PHASE_OPTIMIZER,
    };
    return (size_t)scope->facts->phase < TP_COUNT(phases) ? phases[scope->facts->phase] : TP_PHASE_UNKNOWN;
}

static bool holds(const struct tp_scope *outer, const struct tp_scope *module)
{
    size_t length = strlen(outer->facts->name);
    return !length ||
           (tp_starts_with(module->facts->name, outer->facts->name) && module->facts->name[length] == '.');
}

static const char *root_class_of(const struct tp_scope *module)
{
    return module->facts->name[0] ? module->facts->root_class : module->facts->class_name;
}

// A module that only generated code names is of the model around it.
static const char *root_name_of(const struct tp_scope *module)
{
    for (const struct tp_scope *outer = module;
         outer && strcmp(root_class_of(outer), root_class_of(module)) == 0;
         outer = enclosing(outer->parent, KIND(MODULE)))
        if (outer->facts->root_name[0])
            return outer->facts->root_name;
    return "";
}

// The chain always ends in the module's root, even where its call is not among the scopes. That has its class
// as function and file, and its name as source.
static const struct tp_call *describe_module(struct tp_names *names, const struct tp_scope *module,
                                             size_t room)
{
    if (!module)
        return NULL;
    const Tpagent__Scope *facts = module->facts;
    const struct tp_scope *outer = tp_scope_module(module->parent);
    // Recomputation begins within the backward node of whichever module first needs it, which does not hold
    // it.
    const struct tp_scope *node = enclosing(module, KIND(BACKWARD_NODE));
    if (node && outer == node->module)
        while (outer && !holds(outer, module))
            outer = tp_scope_module(outer->parent);
    const char *root = tp_names_text(names, root_class_of(module));
    const char *root_name = tp_names_text(names, root_name_of(module));
    const struct tp_call *caller = NULL;
    if (facts->name[0] && room && outer && strcmp(root_class_of(outer), root) == 0 &&
        strcmp(root_name_of(outer), root_name) == 0)
        caller = describe_module(names, outer, room - 1);
    else
        caller = tp_names_call(names, (struct tp_call){.function = root, .file = root, .source = root_name});
    // Compiled code names its module again within the call of that module.
    if (!facts->name[0] || (caller->caller && strcmp(caller->function, facts->name) == 0))
        return caller;
    return tp_names_call(names, (struct tp_call){.caller = caller,
                                                 .function = tp_names_text(names, facts->name),
                                                 .file = tp_names_text(names, facts->class_name)});
}

// "OUTER > INNER" for at most that many, or NULL.
static char *user_scopes_text(const struct tp_scope *scope, size_t most)
{
    scope = most ? enclosing(scope, KIND(USER)) : NULL;
    if (!scope)
        return NULL;
    TP_FREED char *outer = user_scopes_text(scope->parent, most - 1);
    return outer ? tp_sprintf("%s > %s", outer, scope->facts->name) : tp_strdup(scope->facts->name);
}

static const struct tp_facts *describe_inputs(struct tp_names *names, const struct tp_arguments *inputs)
{
    struct tp_fact facts[MAX_INPUTS];
    size_t count = 0;
    for (size_t i = 0; inputs && i < inputs->facts->n_values && count < MAX_INPUTS; i++) {
        const Tpagent__Value *value = inputs->facts->values[i];
        struct tp_tensor_list list = tp_tensor_list_of(value);
        TP_SCOPED(tp_buffer) text = {0};
        if (value->kind_case == TPAGENT__VALUE__KIND_TENSOR)
            tp_write_tensor_text(&text, value->tensor);
        else if (list.length > 0)
            tp_buffer_printf(&text, "%.0f tensors[%.0f]", list.length, list.elements);
        else
            continue;
        TP_FREED char *position = tp_sprintf("%zu", i);
        facts[count++] =
            (struct tp_fact){tp_names_text(names, position), tp_names_text(names, tp_buffer_string(&text))};
    }
    return tp_names_facts(names, facts, count);
}

static const struct tp_facts *describe_lines(struct tp_names *names, const struct tp_scope *fusion)
{
    struct tp_fact facts[MAX_FUSED_LINES];
    size_t count = 0;
    for (size_t i = 0; fusion && i < fusion->fused_stack_count && count < MAX_FUSED_LINES; i++) {
        const struct tp_call *call = tp_model_call(tp_describe_stack(names, fusion->fused_stacks[i], NULL));
        if (!call)
            continue;
        TP_FREED char *place = tp_call_text(call, false);
        facts[count] = (struct tp_fact){tp_names_text(names, place), call->source};
        size_t first = 0;
        while (facts[first].name != facts[count].name)
            first++;
        count += first == count;
    }
    return tp_sorted_lines(names, facts, count);
}

static bool is_checkpointing(const struct tp_call *call)
{
    return call && tp_frame_sign(TP_FRAME_CHECKPOINT, call->file, call->function);
}

// Hangs the frames that autograd's engine called below the forward operator's stack. Those around the engine,
// where it runs on the program's own thread, would put the whole pass at the line of backward().
static const struct tp_call *graft(struct tp_names *names, const struct tp_call *forward,
                                   const struct tp_call *call)
{
    if (!call || tp_frame_sign(TP_FRAME_BACKWARD_CALL, call->file, call->function))
        return forward;
    // Recomputation runs all of the checkpointed function again, so it belongs to the line that called that.
    if (is_checkpointing(call) && !is_checkpointing(call->caller))
        for (const struct tp_call *outer = forward; outer; outer = outer->caller)
            if (is_checkpointing(outer))
                return outer;
    struct tp_call frame = *call;
    frame.caller = graft(names, forward, call->caller);
    return frame.caller && frame.caller->depth >= TP_MAX_STACK_DEPTH ? frame.caller
                                                                     : tp_names_call(names, frame);
}

static const struct tp_call *describe_stack(const struct tp_contexts *contexts, const struct tp_scope *scope,
                                            const struct tp_site *site)
{
    struct tp_names *names = contexts->names;
    const struct tp_scope *node = enclosing(scope, KIND(BACKWARD_NODE));
    if (node && node->forward_stack)
        return graft(names, tp_describe_stack(names, node->forward_stack, NULL),
                     site ? tp_describe_stack(names, site->python_stack, NULL) : NULL);
    // Without a scope, only the native frames tell which node of the pass it is.
    if (scope && contexts->backward_caller && tp_is_backward_site(site))
        return tp_names_copy_call(names, contexts->backward_caller);
    return site ? tp_describe_stack(names, site->python_stack, site->native_stack) : NULL;
}

static void describe_scope(struct tp_names *names, const struct tp_scope *scope, struct tp_key *key)
{
    const struct tp_scope *inner = tp_innermost_operator((struct tp_scope *)scope);
    key->phase = phase_of(scope);
    key->module = describe_module(names, tp_scope_module(scope), MAX_MODULE_DEPTH);
    TP_FREED char *user_scopes = user_scopes_text(scope, MAX_USER_SCOPES);
    key->scope = tp_names_text(names, user_scopes);
    key->lines = describe_lines(names, enclosing(scope, KIND(FUSION)));
    if (!inner)
        return;
    key->outer = tp_names_text(names, outermost_operator(inner)->facts->name);
    key->op = tp_names_text(names, inner->facts->name);
    key->inputs = describe_inputs(names, inner->inputs);
}

const struct tp_range *tp_xla_range(const struct tp_range *range)
{
    while (range && !tp_is_xla_range(range->facts->text))
        range = range->parent;
    return range;
}

// The rest of the innermost range that begins with start, or "".
static const char *text_after(const struct tp_range *range, const char *start)
{
    while (range && !tp_starts_with(range->facts->text, start))
        range = range->parent;
    return range ? range->facts->text + strlen(start) : "";
}

const struct tp_key *tp_operator_context(struct tp_contexts *contexts, const struct tp_scope *scope,
                                         const struct tp_site *site, const struct tp_range *range)
{
    range = scope ? NULL : tp_xla_range(range);
    const void *entries[] = {scope, site ? site->python_stack : NULL, site ? site->native_stack : NULL,
                             range};
    size_t known = contexts->known.entries.count;
    struct tp_key *key = tp_map_value(&contexts->known, (const void *)entries, sizeof entries, sizeof *key);
    if (contexts->known.entries.count == known)
        return key;
    key->stack = describe_stack(contexts, scope, site);
    if (scope)
        describe_scope(contexts->names, scope, key);
    else if (range)
        tp_describe_xla(contexts->names, text_after(range, TP_XLA_PROGRAM),
                        text_after(range, TP_XLA_INSTRUCTION), key);
    if (site && site->python_stack && site->python_stack->lost_origins)
        key->lines = NULL;
    return key;
}
