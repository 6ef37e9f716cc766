// A segment's dictionary entries, with their references resolved. proto/trace.proto describes the fields of
// each `facts`. A NULL reference was not observed, or was lost with a damaged frame.
//
// Entries belong to the reader and live until the consumer's end_segment returns. slot is the consumer's: it
// starts as NULL, and lets a consumer do its work for an entry once in a segment and not once in a run.
#pragma once

#include "converters/knowledge/work.h"

#include "converters/util/base.h"

struct tp_location {
    void *slot;
    const Tpagent__Location *facts;
};

struct tp_stack {
    void *slot;
    const Tpagent__Stack *facts;
    // Outermost first, none of them NULL.
    struct tp_location **locations;
    size_t depth;
    // The model's lines behind its compiled code were recorded wrongly, here and in its fusion, and are left
    // out.
    bool lost_origins;
};

struct tp_module {
    void *slot;
    // facts->triton is NULL unless Triton or Inductor loaded it.
    const Tpagent__Module *facts;
    struct tp_stack *python_stack;
    struct tp_stack *native_stack;
};

struct tp_kernel {
    void *slot;
    const Tpagent__Kernel *facts;
    struct tp_module *module;
};

struct tp_range {
    void *slot;
    const Tpagent__Range *facts;
    struct tp_range *parent;
    // 1 without a parent.
    uint32_t depth;
    // It or an enclosing range matches --nvtx.
    bool selected;
};

struct tp_arguments {
    void *slot;
    // The number of values may differ from that of the kernel's parameters only in a malformed trace: check.
    const Tpagent__Arguments *facts;
};

struct tp_scope {
    void *slot;
    // kind and phase may be those of a newer format.
    const Tpagent__Scope *facts;
    struct tp_scope *parent;
    // See tp_scope_module.
    struct tp_scope *module;
    struct tp_arguments *inputs;
    struct tp_scope *forward;
    struct tp_stack *forward_stack;
    // Those of facts->fusion, none of them NULL.
    struct tp_stack **fused_stacks;
    size_t fused_stack_count;
    // 1 without a parent.
    uint32_t depth;
};

struct tp_site {
    void *slot;
    // grid, block and cluster each have three values or none.
    const Tpagent__Site *facts;
    struct tp_kernel *kernel;
    struct tp_stack *python_stack;
    struct tp_stack *native_stack;
};

struct tp_node {
    void *slot;
    const Tpagent__Node *facts;
    struct tp_site *site;
    struct tp_arguments *arguments;
    struct tp_range *range;
    struct tp_scope *scope;
};

struct tp_geometry {
    void *slot;
    // grid and block have three values, and cluster three or none.
    const Tpagent__Geometry *facts;
    // Demangled.
    const char *name;
    // It matches --kernel.
    bool selected;
};

struct tp_window {
    void *slot;
    // weight is finite and not negative.
    const Tpagent__Window *facts;
};

// NULL unless kernel is one of Triton's.
static inline const Tpagent__TritonFacts *tp_triton_facts(const struct tp_kernel *kernel)
{
    return kernel && kernel->module ? kernel->module->facts->triton : NULL;
}

// Whether the kernel is Triton's, and the arguments hold one value for each of its parameters.
static inline bool tp_has_named_arguments(const struct tp_kernel *kernel,
                                          const struct tp_arguments *arguments)
{
    const Tpagent__TritonFacts *triton = tp_triton_facts(kernel);
    return triton && arguments && !*arguments->facts->note && !arguments->facts->raw.len &&
           arguments->facts->n_values == triton->n_parameters;
}

// The sizes of a Triton kernel's tensors, or 0. Both may be NULL.
static inline double tp_triton_bytes(const struct tp_kernel *kernel, const struct tp_arguments *arguments)
{
    return tp_has_named_arguments(kernel, arguments)
               ? tp_triton_tensor_bytes(tp_triton_facts(kernel), arguments->facts)
               : 0;
}

// The innermost module that the scope works for, which may be the scope itself. Accepts and may return NULL.
static inline const struct tp_scope *tp_scope_module(const struct tp_scope *scope)
{
    return !scope || scope->facts->kind == TPAGENT__SCOPE_KIND__SCOPE_KIND_MODULE ? scope : scope->module;
}
