// The writer's copy of everything that records refer to, by key. It outlives segments, so each new segment
// can repeat the entries that it needs.
//
// Memory is bounded by sweeps. A sweep makes all threads send their definitions again, and frees what was
// neither sent since the sweep before nor is reachable from an open launch, a graph node or a loaded module.
// A pointer is therefore valid until the next sweep, unless it is marked in it.
#pragma once

#include "agent/core/channel/queue.h"

enum tp_definition_kind {
    TP_DEFINITION_LOCATION,  // tp_location_fields
    TP_DEFINITION_STACK,     // tp_stack_fields; links: the locations, outermost first
    TP_DEFINITION_MODULE,    // a Module message in a frame; links: Python stack, native stack
    TP_DEFINITION_KERNEL,    // tp_kernel_message; links: module
    TP_DEFINITION_RANGE,     // tp_range_message; links: parent
    TP_DEFINITION_ARGUMENTS, // as in a launch record
    TP_DEFINITION_SCOPE,     // tp_scope_message, less the inputs; links: see scopes.c
    TP_DEFINITION_SITE,      // tp_site_fields; links: see tp_site_link
    TP_DEFINITION_GEOMETRY,  // tp_geometry_message
    TP_DEFINITION_WINDOW,    // tp_budget_window
    TP_DEFINITION_KINDS,
};

enum tp_site_link {
    TP_SITE_KERNEL,
    TP_SITE_PYTHON_STACK,
    TP_SITE_NATIVE_STACK,
    TP_SITE_LINKS,
};

// The id of an entry, valid in the segment with that stamp.
struct tp_entry_id {
    uint32_t stamp;
    uint32_t id;
};

// Followed by its payload. Any link may be NULL.
struct tp_definition {
    uint64_t key;
    // Of a kernel or a geometry: the hash of its name, or 0 without one.
    uint64_t name_hash;
    struct tp_entry_id entry;
    uint32_t size;
    uint16_t link_count;
    uint8_t kind;
    bool marked : 1;
    bool recently_sent : 1;
    bool pinned : 1;
    // For a stack, and a site that has it.
    bool autotuning : 1;
    struct tp_definition *links[];
};

struct tp_stack_fields {
    bool truncated;
    uint16_t suspended;
};

struct tp_location_fields {
    struct tp_frame_message frame;
    bool native;
    bool looked_up;
    // The symbol or the source line. Owned; may be NULL.
    char *detail;
    // The function, then the file.
    char texts[];
};

// What a launch or graph node refers to. Each may be NULL.
struct tp_context {
    struct tp_definition *site;
    struct tp_definition *arguments;
    struct tp_definition *range;
    struct tp_definition *scope;
    uint32_t scopes_entered;
};

// Where a run came from: its launch, or in a graph its capture. Zeroed if that is not known.
struct tp_run_origin {
    struct tp_context context;
    uint64_t time_ns;
};

static inline void *tp_payload(const struct tp_definition *definition)
{
    return (void *)(definition->links + definition->link_count);
}

// NULL for key 0 and for a key that is not known.
struct tp_definition *tp_definition(uint64_t key);
// Links start as NULL, and the payload as a copy of data. NULL, counted as a loss, when memory ran out.
struct tp_definition *tp_definition_new(enum tp_definition_kind kind, uint64_t key, size_t link_count,
                                        const void *data, size_t size);
// The definition with this content, made if need be.
struct tp_definition *tp_definition_intern(enum tp_definition_kind kind, const void *data, size_t size);

// kind is that of a stack, a range, a kernel or a geometry.
void tp_definitions_read(enum tp_definition_kind kind, const struct tp_message *message);
struct tp_context tp_context_of(const struct tp_launch_record *launch);
struct tp_context tp_context_of_call(const struct tp_call_record *call);
// The geometry, under the name of the site's kernel. site may be NULL.
struct tp_definition *tp_geometry_named_by(struct tp_definition *geometry, const struct tp_definition *site);
const char *tp_kernel_name(const struct tp_definition *kernel);

bool tp_definitions_want_sweep(void);
// mark_roots calls tp_context_mark on everything that is still held.
void tp_definitions_sweep(void (*mark_roots)(void));
void tp_definition_mark(struct tp_definition *definition);
void tp_context_mark(const struct tp_context *context);
