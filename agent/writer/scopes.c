#include "agent/writer/scopes.h"

#include "agent/writer/batch.h"

enum link {
    PARENT,
    MODULE,
    INPUTS,
    FORWARD,
    FORWARD_STACK,
    // A fusion's stacks follow.
    FIRST_STACK,
};

enum {
    MAX_FUSION_PARTS = 64,
};

static Tpagent__OperatorChange last_change = TPAGENT__OPERATOR_CHANGE__INIT;

static const uint64_t *stack_keys(const struct tp_scope_message *scope)
{
    return (const uint64_t *)(scope + 1);
}

static char *first_text(const struct tp_scope_message *scope)
{
    return (char *)(stack_keys(scope) + scope->stack_count);
}

static char *next_text(char *text)
{
    return text + strlen(text) + 1;
}

static struct tp_definition *read_new(const struct tp_message *message)
{
    const struct tp_scope_message *scope = (const struct tp_scope_message *)message->data;
    // A scope without its parent would claim to be outermost.
    if (scope->parent && !tp_definition(scope->parent))
        return NULL;
    char *inputs = first_text(scope);
    for (unsigned i = 0; i < scope->text_count; i++)
        inputs = next_text(inputs);
    size_t size = (size_t)(inputs - (const char *)scope);
    struct tp_definition *definition =
        tp_definition_new(TP_DEFINITION_SCOPE, message->key, FIRST_STACK + scope->stack_count, scope, size);
    if (!definition)
        return NULL;
    definition->links[PARENT] = tp_definition(scope->parent);
    definition->links[MODULE] = tp_definition(scope->module);
    definition->links[FORWARD] = tp_definition(scope->forward);
    definition->links[FORWARD_STACK] = tp_definition(scope->forward_stack);
    if (size < message->size)
        definition->links[INPUTS] =
            tp_definition_intern(TP_DEFINITION_ARGUMENTS, inputs, message->size - size);
    for (unsigned i = 0; i < scope->stack_count; i++)
        definition->links[FIRST_STACK + i] = tp_definition(stack_keys(scope)[i]);
    return definition;
}

void tp_scopes_read(const struct tp_message *message)
{
    struct tp_definition *definition = tp_definition(message->key);
    definition = definition ? definition : read_new(message);
    if (definition)
        definition->recently_sent = true;
}

static uint32_t link_id(const struct tp_definition *definition, unsigned link)
{
    return definition->links[link] ? definition->links[link]->entry.id : 0;
}

static void write_fusion(const struct tp_definition *definition, Tpagent__Scope scope)
{
    const struct tp_scope_message *message = tp_payload(definition);
    char *operators[MAX_FUSION_PARTS];
    uint32_t stacks[MAX_FUSION_PARTS];
    char *modules[MAX_FUSION_PARTS];
    Tpagent__Fusion fusion = TPAGENT__FUSION__INIT;
    fusion.operators = operators;
    fusion.stacks = stacks;
    fusion.modules = modules;
    fusion.backward = message->is_backward;

    struct tp_bytes names = {0};
    tp_bytes_append_text(&names, scope.name);
    for (char *rest = (char *)names.data; rest && fusion.n_operators < MAX_FUSION_PARTS;)
        operators[fusion.n_operators++] = strsep(&rest, "+");
    for (unsigned i = FIRST_STACK; i < definition->link_count && fusion.n_stacks < MAX_FUSION_PARTS; i++)
        if (definition->links[i])
            stacks[fusion.n_stacks++] = link_id(definition, i);
    char *text = scope.name;
    while (fusion.n_modules + 1 < message->text_count && fusion.n_modules < MAX_FUSION_PARTS)
        modules[fusion.n_modules++] = text = next_text(text);
    scope.fusion = &fusion;
    TP_BATCH_DEFINE(scopes, &scope);
    tp_bytes_free(&names);
}

void tp_scopes_write(const struct tp_definition *definition)
{
    const struct tp_scope_message *message = tp_payload(definition);
    Tpagent__Scope scope = TPAGENT__SCOPE__INIT;
    scope.id = definition->entry.id;
    scope.parent = link_id(definition, PARENT);
    scope.kind = message->kind;
    scope.name = first_text(message);
    scope.phase = message->phase;
    scope.module = link_id(definition, MODULE);
    scope.inputs = link_id(definition, INPUTS);
    scope.forward = link_id(definition, FORWARD);
    scope.forward_stack = link_id(definition, FORWARD_STACK);
    if (scope.kind == TPAGENT__SCOPE_KIND__SCOPE_KIND_MODULE) {
        scope.class_name = next_text(scope.name);
        scope.root_class = next_text(scope.class_name);
        scope.root_name = next_text(scope.root_class);
    }
    if (scope.kind == TPAGENT__SCOPE_KIND__SCOPE_KIND_FUSION)
        write_fusion(definition, scope);
    else
        TP_BATCH_DEFINE(scopes, &scope);
}

void tp_operator_changes_add_current(void)
{
    if (last_change.time_ns)
        TP_BATCH_ADD(operator_changes, &last_change);
}

void tp_operator_changes_read(const struct tp_message *message)
{
    // Threads read the clock before they take their turn, so times could otherwise step back.
    uint64_t time_ns = *(const uint64_t *)message->data;
    last_change.time_ns = time_ns > last_change.time_ns ? time_ns : last_change.time_ns;
    last_change.on = message->key != 0;
    tp_operator_changes_add_current();
}
