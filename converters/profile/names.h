// Interned texts, call stacks and lists of facts. Within one tp_names, equal contents have equal pointers,
// which stay valid until it is freed. NULL stands for "not observed" everywhere. One thread at a time may add
// to it.
#pragma once

#include "converters/util/base.h"

struct tp_names;

// A frame of a stack, which stands for the whole stack down to it. An NVTX range has only caller and
// function.
struct tp_call {
    const struct tp_call *caller;
    // Demangled. None of the three is NULL. A native frame has its library as file, and line 0.
    const char *function;
    const char *file;
    // Without its literals: see tp_set_source.
    const char *source;
    uint32_t line;
    // 1 for the outermost frame.
    uint16_t depth;
    // Tells apart lines that differ only in what source leaves out. 0 if that is nothing.
    uint16_t source_digest;
};

// The frame that a stack begins with. For a chain of modules, that is their root.
static inline const struct tp_call *tp_outermost_call(const struct tp_call *call)
{
    while (call->caller)
        call = call->caller;
    return call;
}

struct tp_fact {
    const char *name;
    const char *value;
};

struct tp_facts {
    size_t count;
    struct tp_fact items[];
};

struct tp_names *tp_names_new(void);
void tp_names_free(struct tp_names *names);
// While sealed it does not grow: new content gives a placeholder that equals no entry, and must not be kept.
void tp_names_seal(struct tp_names *names, bool sealed);

const char *tp_names_text(struct tp_names *names, const char *text);
// Every line of a program enters through these two, from a trace or from a stored summary, and so loses its
// literals. The second sets the source and its digest, for a call that has its file.
const char *tp_names_source(struct tp_names *names, const char *line);
void tp_set_source(struct tp_names *names, struct tp_call *call, const char *line);
// The pointers inside call and items must come from names already. depth is ignored. No facts give NULL.
const struct tp_call *tp_names_call(struct tp_names *names, struct tp_call call);
const struct tp_facts *tp_names_facts(struct tp_names *names, const struct tp_fact *items, size_t count);
// For a struct without padding.
const void *tp_names_intern(struct tp_names *names, const void *bytes, size_t size);

// These take entries of another tp_names. root is one of names, and becomes the outermost frame's caller.
const struct tp_call *tp_names_copy_call_under(struct tp_names *names, const struct tp_call *root,
                                               const struct tp_call *call);
const struct tp_call *tp_names_copy_call(struct tp_names *names, const struct tp_call *call);
const struct tp_facts *tp_names_copy_facts(struct tp_names *names, const struct tp_facts *facts);

// The value of the fact called name, or NULL.
const char *tp_facts_get(const struct tp_facts *facts, const char *name);
// "NAME=VALUE NAME=VALUE", which the caller frees.
char *tp_facts_text(const struct tp_facts *facts);
// Orders by content, as strcmp does.
int tp_facts_order(const struct tp_facts *a, const struct tp_facts *b);
// The facts that a and b have in common.
const struct tp_facts *tp_names_common_facts(struct tp_names *names, const struct tp_facts *a,
                                             const struct tp_facts *b);
