#include "agent/context/torch/scopes.h"

#include "agent/context/torch/generated.h"
#include "agent/context/torch/module_paths.h"
#include "agent/core/channel/queue.h"
#include "proto/hash.h"

struct builder {
    struct tp_scope_chain *chain;
    // The message of the scope at hand.
    struct tp_bytes *message;
    Tpagent__ScopePhase phase;
};

static uint64_t define(enum tp_message_kind kind, const struct tp_bytes *message)
{
    return tp_define_once(kind, tp_mix(XXH3_64bits(message->data, message->size), kind), message);
}

static void begin_scope(struct builder *builder, struct tp_scope_message header)
{
    header.parent = builder->chain->scope;
    header.module = header.kind == TP_SCOPE_KIND(MODULE) ? 0 : builder->chain->module_scope;
    header.phase = (uint8_t)builder->phase;
    tp_bytes_clear(builder->message);
    tp_bytes_append(builder->message, &header, sizeof header);
}

static void end_scope(struct builder *builder, uint64_t call)
{
    struct tp_scope_chain *chain = builder->chain;
    // A scope without its parent would claim to be outermost.
    chain->scope = chain->is_lost ? 0 : define(TP_MESSAGE_SCOPE, builder->message);
    chain->is_lost = !chain->scope;
    chain->calls[chain->length++] = call;
}

static void add_module(struct builder *builder, const char *path, const char *class_name,
                       const char *root_class, const char *root_name)
{
    begin_scope(builder, (struct tp_scope_message){.kind = TP_SCOPE_KIND(MODULE), .text_count = 4});
    tp_bytes_append_text(builder->message, path);
    tp_bytes_append_text(builder->message, class_name);
    tp_bytes_append_text(builder->message, root_class);
    tp_bytes_append_text(builder->message, root_name);
    end_scope(builder, 0);
    builder->chain->module_scope = builder->chain->calls[builder->chain->length - 1] = builder->chain->scope;
}

static void add_record(struct builder *builder, const struct tp_open_records *open,
                       const struct tp_open_record *record)
{
    if (record->kind == TP_SCOPE_KIND(BACKWARD_NODE)) {
        builder->chain->module_scope = record->forward.module_scope;
        builder->chain->module = record->forward.module;
        builder->chain->forward_stack = record->forward.python_stack;
    }
    builder->phase = record->phase;
    begin_scope(builder, (struct tp_scope_message){.forward = record->forward.scope,
                                                   .forward_stack = record->forward.python_stack,
                                                   .kind = (uint8_t)record->kind,
                                                   .text_count = 1});
    tp_bytes_append(builder->message, open->texts.data + record->offset, record->size);
    end_scope(builder, record->serial);
}

// Appends a path from generated code. If the module that calls the code now is known, it replaces the leading
// names, which stand for any such caller.
static void append_path(struct tp_bytes *out, const char *path,
                        const struct tp_generated_statement *statement, const struct tp_module_path *caller)
{
    for (unsigned names = caller ? statement->caller_depth : 0; names; names--) {
        path += strcspn(path, ".");
        path += *path == '.';
    }
    if (caller) {
        tp_bytes_append(out, caller->path, strlen(caller->path));
        tp_bytes_append(out, ".", *caller->path && *path);
    }
    tp_bytes_append_text(out, path);
}

static void add_fused_module(struct builder *builder, const struct tp_generated_statement *statement,
                             const struct tp_module_path *caller)
{
    const char *texts = tp_statement_part(statement, statement->module)->data;
    const char *class_name = texts + strlen(texts) + 1;
    const char *root_class = class_name + strlen(class_name) + 1;
    struct tp_bytes path = {0};
    append_path(&path, texts, statement, caller);
    if (!path.failed && (!caller || strcmp((const char *)path.data, caller->path) != 0))
        add_module(builder, (const char *)path.data, class_name, caller ? caller->root_class : root_class,
                   caller ? caller->root_name : "");
    tp_bytes_free(&path);
}

static void add_fusion(struct builder *builder, const struct tp_generated_statement *statement)
{
    struct tp_module_path called;
    const struct tp_module_path *caller =
        statement->caller_depth != TP_NO_CALLER && tp_module_path_of(builder->chain->module, &called)
            ? &called
            : NULL;
    if (statement->module)
        add_fused_module(builder, statement, caller);

    const struct tp_statement_part *stacks = tp_statement_part(statement, statement->stacks);
    const struct tp_statement_part *modules = tp_statement_part(statement, statement->modules);
    const char *modules_end = modules->data + modules->size;
    struct tp_scope_message header = {.kind = TP_SCOPE_KIND(FUSION),
                                      .is_backward = statement->is_backward,
                                      .stack_count = (uint16_t)(stacks->size / sizeof(uint32_t)),
                                      .text_count = 1};
    for (const char *path = modules->data; path < modules_end; path += strlen(path) + 1)
        header.text_count++;
    begin_scope(builder, header);
    for (unsigned i = 0; i < header.stack_count; i++) {
        const struct tp_statement_part *stack =
            tp_statement_part(statement, ((const uint32_t *)stacks->data)[i]);
        uint64_t key = define(TP_MESSAGE_PYTHON_STACK,
                              &(struct tp_bytes){.data = (uint8_t *)stack->data, .size = stack->size});
        tp_bytes_append(builder->message, &key, sizeof key);
    }
    tp_bytes_append_text(builder->message, tp_statement_part(statement, statement->operators)->data);
    for (const char *path = modules->data; path < modules_end; path += strlen(path) + 1)
        append_path(builder->message, path, statement, caller);
    end_scope(builder, (uintptr_t)statement);
}

static void add_frame(struct builder *builder, struct tp_model_frame frame)
{
    struct tp_module_path module;
    const struct tp_generated_statement *statement =
        frame.module ? NULL : tp_generated_statement_of(frame.frame);
    if (statement && statement->operators) {
        add_fusion(builder, statement);
    } else if (statement && statement->module) {
        add_fused_module(builder, statement, NULL);
    } else if (tp_module_path_of(frame.module, &module)) {
        add_module(builder, module.path, module.class_name, module.root_class, module.root_name);
        // Paths in generated code start from the module that was called.
        builder->chain->module = frame.is_direct ? builder->chain->module : frame.module;
    }
}

void tp_define_scopes(struct tp_open_records *open, const struct tp_model_frames *frames,
                      struct tp_bytes *scratch, struct tp_scope_chain *chain)
{
    memset(chain, 0, offsetof(struct tp_scope_chain, calls));
    struct builder builder = {.chain = chain, .message = scratch};
    const struct tp_open_record *innermost = tp_innermost_record(open);
    unsigned added_frames = 0;
    for (size_t i = 0; i < tp_open_record_count(open); i++) {
        const struct tp_open_record *record = tp_open_record_at(open, i);
        // Frames have the phase of the operator that they call.
        bool is_forward =
            record->kind == TP_SCOPE_KIND(BACKWARD_NODE) || record->phase == TP_SCOPE_PHASE(UNKNOWN);
        builder.phase = is_forward ? TP_SCOPE_PHASE(FORWARD) : record->phase;
        while (added_frames < record->frames_outside && added_frames < frames->count)
            add_frame(&builder, frames->items[added_frames++]);
        add_record(&builder, open, record);
    }
    if (added_frames < frames->count)
        builder.phase = tp_phase_inside(innermost, frames->count);
    while (added_frames < frames->count)
        add_frame(&builder, frames->items[added_frames++]);
}
