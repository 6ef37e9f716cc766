// What the program's threads tell the writer.
//
// Frequent things are records in a thread's chunk. They name stacks, kernels and ranges by key, a 64-bit hash
// of the content. The content itself travels once, as a message in a queue, so no pointer is shared between
// threads.
#pragma once

#include "agent/core/base.h"
#include "proto/trace.pb-c.h"

enum {
    TP_MAX_ARGUMENT_BYTES = 6144,
    TP_MAX_NAME_BYTES = 1 << 16,
};

enum tp_record_kind {
    TP_RECORD_LAUNCH,
    TP_RECORD_SPAN,
    // Each is a tp_call_record: as a copy or memset is asked for, and when a wait is over.
    TP_RECORD_TRANSFER_CALL,
    TP_RECORD_WAIT,
    // Each is a tp_sample_record: while recording, and between windows.
    TP_RECORD_SAMPLE,
    TP_RECORD_FLIGHT_SAMPLE,
    TP_RECORD_STEP_MARK,
};

// Starts every record. size includes it, and is a multiple of 8.
struct tp_record {
    uint16_t size;
    // A tp_record_kind.
    uint16_t kind;
};

// Hashed as bytes, so it has no padding.
struct tp_site_fields {
    uint64_t kernel;
    uint64_t python_stack;
    uint64_t native_stack;
    uint64_t function;
    uint64_t stream;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t cluster[3];
    uint32_t shared_bytes;
    uint32_t thread;
    uint16_t api;
    uint8_t per_thread_stream;
    // A tp_timed_function_number, or 0 for a launch.
    uint8_t call;
};

struct tp_budget_window {
    uint32_t number : 29;
    // A Tpagent__WindowCause.
    uint32_t cause : 3;
    float weight;
};

struct tp_state_message {
    uint64_t time_ns;
    Tpagent__State state;
    Tpagent__WindowCause window_cause;
};

enum tp_outcome {
    TP_OUTCOME_LAUNCHED,
    // Made just outside a recording period. The runs that CUPTI may report for it are left out.
    TP_OUTCOME_UNWANTED,
    TP_OUTCOME_CAPTURED,
    TP_OUTCOME_FAILED,
};

enum tp_arguments_form {
    TP_ARGUMENTS_NONE,
    TP_ARGUMENTS_RAW,
    // As in agent/core/channel/values.h.
    TP_ARGUMENTS_VALUES,
    // NUL-terminated.
    TP_ARGUMENTS_NOTE,
};

// Where a replayed graph can have conditional nodes.
enum tp_bodies {
    TP_BODIES_NONE,
    TP_BODIES_AFTER_OTHER_WORK,
    TP_BODIES_ANYWHERE,
};

struct tp_launch_record {
    struct tp_record record;
    uint32_t correlation;
    uint64_t time_ns;
    // As in Launches.
    uint32_t call_ticks;
    uint32_t own_ticks;
    uint64_t range;
    uint64_t scope;
    struct tp_budget_window window;
    struct tp_site_fields site;
    // The kernel runs that this call makes, if runs_known.
    uint32_t runs;
    uint8_t runs_known : 1;
    uint8_t bodies : 2;
    uint8_t outcome;
    uint16_t scopes_entered;
    uint16_t arguments_size;
    // A tp_arguments_form, then the content.
    uint8_t arguments[];
};

struct tp_span_record {
    struct tp_record record;
    uint32_t thread;
    uint64_t range;
    uint64_t start_ns;
    uint64_t end_ns;
    Tpagent__SpanKind kind;
};

struct tp_call_record {
    struct tp_record record;
    uint32_t correlation;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t range;
    uint64_t scope;
    struct tp_site_fields site;
};

struct tp_sample_record {
    struct tp_record record;
    uint32_t thread;
    uint64_t time_ns;
    uint64_t stack;
    uint64_t holder_stack;
    // The key of a range.
    uint64_t holder_name;
    Tpagent__ThreadState state;
    // Between windows: the time that it stands for, and how many steps had been counted.
    uint32_t period_us;
    uint64_t step;
};

struct tp_step_record {
    struct tp_record record;
    uint32_t thread;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t key;
    // A range, whose text is the kind of step.
    uint64_t name;
    uint32_t requests, tokens, samples, padded_tokens;
    Tpagent__StepMarkKind kind;
};

enum tp_message_kind {
    // Definitions of the message's key. Each gives its payload.
    TP_MESSAGE_PYTHON_STACK, // tp_stack_message
    TP_MESSAGE_NATIVE_STACK, // tp_stack_message
    TP_MESSAGE_RANGE,        // tp_range_message
    TP_MESSAGE_SCOPE,        // tp_scope_message
    TP_MESSAGE_KERNEL,       // tp_kernel_message
    TP_MESSAGE_GEOMETRY,     // tp_geometry_message
    TP_MESSAGE_MODULE,       // tp_module_message
    // The key is the module's. The payload is the time.
    TP_MESSAGE_MODULE_UNLOAD,
    // The key is CUPTI's node id.
    TP_MESSAGE_NODE_BIND,    // tp_launch_record
    TP_MESSAGE_NODE_CLONE,   // the original's id
    TP_MESSAGE_NODE_FORGET,  // the time
    TP_MESSAGE_NODE_DESTROY, // the time
    // The payload is a tp_state_message.
    TP_MESSAGE_STATE,
    // The key is whether operators are now on. The payload is the time.
    TP_MESSAGE_OPERATOR_CHANGE,
    // The key is the agent's number for an NCCL communicator.
    TP_MESSAGE_COMMUNICATOR, // tp_communicator_message
    TP_MESSAGE_COMMUNICATOR_END,
    TP_MESSAGE_NCCL_CALL,    // tp_nccl_message: the program asks for an operation
    TP_MESSAGE_NCCL_LAUNCH,  // the time of a recorded launch, or 0
    TP_MESSAGE_NCCL_PLANNED, // tp_nccl_message: NCCL has put an operation in a kernel
    // The key is the agent's number for a group of NCCL calls.
    TP_MESSAGE_NCCL_GROUP_END, // tp_nccl_group_message
    // These have no key.
    TP_MESSAGE_STALL,      // tp_stall_message
    TP_MESSAGE_GPU_SAMPLE, // Tpagent__GpuSample
    TP_MESSAGE_SETTING,    // tp_setting_message
    TP_MESSAGE_LIBRARY,    // tp_setting_message, with a path as its value
    // Each is a packed message of that name, or a content for blobs/.
    TP_MESSAGE_LINE_WINDOW,
    TP_MESSAGE_LAUNCH_INPUTS,
    TP_MESSAGE_BLOB,
    // An array of tp_gpu_event.
    TP_MESSAGE_GPU_EVENTS,
};

enum {
    TP_SETTING_BYTES = 1024,
};

// It is sent only up to the end of its value.
struct tp_setting_message {
    uint64_t time_ns;
    // It lives for good.
    const char *name;
    char value[TP_SETTING_BYTES];
};

// Followed by depth frames, innermost first: an unaligned tp_frame_message, the function and the file.
struct tp_stack_message {
    uint32_t depth;
    uint16_t truncated;
    // As in Stack.
    uint16_t suspended;
};

struct tp_frame_message {
    // A Python line, or an offset in a native file.
    uint64_t position;
    // Of the native file's first bytes as loaded, which tells whether the file on disk is still the same.
    // For Python, the key of a line that is in no file (cell_lines.h), or 0.
    uint64_t file_hash;
};

enum {
    TP_FILE_HASH_BYTES = 1024,
};

struct tp_range_message {
    uint64_t parent;
    // The domain, then the text.
    char texts[];
};

// Followed by the keys of a fusion's stacks, and then by the texts, each with its NUL: the name, then a
// module's class and root class, or a fusion's modules. The rest is an operator's inputs, as a launch's
// arguments are. Hashed as bytes, so it has no padding.
struct tp_scope_message {
    uint64_t parent;
    uint64_t module;
    uint64_t forward;
    uint64_t forward_stack;
    // A Tpagent__ScopeKind and a Tpagent__ScopePhase.
    uint8_t kind;
    uint8_t phase;
    uint16_t text_count;
    // Of a fusion.
    uint16_t is_backward;
    uint16_t stack_count;
};

struct tp_parameter {
    uint16_t offset;
    uint16_t size;
    uint16_t kept;
};

// Followed by the name.
struct tp_kernel_message {
    uint64_t module;
    int32_t local_bytes;
    uint32_t parameter_count;
    struct tp_parameter parameters[];
};

struct tp_geometry_message {
    uint32_t device;
    uint32_t stream;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t cluster[3];
    uint32_t static_shared_bytes;
    uint32_t dynamic_shared_bytes;
    uint32_t registers;
    uint32_t local_bytes;
    char name[];
};

// Followed by fields, as in agent/core/channel/fields.h.
struct tp_module_message {
    uint64_t size;
    uint64_t python_stack;
    uint64_t native_stack;
    uint64_t time_ns;
    uint64_t duration_ns;
    uint32_t thread;
    char hash[33];
    bool library;
    bool lazy;
    // It has no time and no stacks.
    bool was_loaded_unseen;
};

struct tp_communicator_message {
    uint64_t id;
    uint64_t time_ns;
    uint32_t size;
    uint32_t rank;
    char name[128];
};

// As NcclOperation in trace.proto.
struct tp_nccl_operation {
    uint64_t bytes;
    uint64_t sequence;
    uint64_t replay;
    uint32_t peer;
    uint8_t function;
    uint8_t data_type;
};

static inline bool tp_has_peer(const struct tp_nccl_operation *operation)
{
    return operation->function >= TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_SEND;
}

struct tp_nccl_message {
    uint64_t time_ns;
    // NCCL's handle for the program's call.
    uint64_t call;
    // Of a call: the agent's number for its group.
    uint64_t group;
    // Of the plan's kernel, if that was recorded and the plan follows on the same thread. Else 0.
    uint64_t launch_ns;
    struct tp_nccl_operation operation;
    // This NCCL does not announce calls. A collective then has NCCL's own sequence number.
    bool has_no_call;
};

struct tp_nccl_group_message {
    // Of its kernel, if it has only one, and that was recorded on the group's thread. Else 0.
    uint64_t launch_ns;
    // That kernel had a launch event, and so has a plan.
    bool has_plan;
};

// As Stall in trace.proto.
struct tp_stall_message {
    uint64_t time_ns;
    uint64_t since_ns;
    uint64_t last_step_ns;
    uint64_t last_collective_ns;
    uint64_t last_launch_ns;
    size_t thread_count;
    struct tp_stalled_thread {
        uint32_t id;
        uint64_t stack;
    } threads[64];
};

enum tp_gpu_event_kind {
    TP_GPU_KERNEL,
    // A copy or a memset.
    TP_GPU_TRANSFER,
};

struct tp_gpu_event {
    enum tp_gpu_event_kind kind;
    union {
        uint64_t geometry;
        // Beyond the first, in a batch that is timed as one.
        uint64_t further_copies;
    };
    uint64_t start_ns;
    uint64_t end_ns;
    union {
        uint64_t node;
        uint64_t bytes;
    };
    uint32_t correlation;
    uint32_t graph;
    uint32_t stream;
    uint16_t device;
    uint8_t transfer_kind;
    uint8_t host_memory;
};
