// PyTorch's C++ library, found with dlsym and never linked: its operator callbacks, and the objects that they
// are given. Objects are read in place, because libtorch's accessors throw for some tensors, and run the
// program's Python code for others. Callable from any thread once tp_libtorch_find has succeeded.
#pragma once

#include "agent/core/base.h"

// An at::RecordFunction: one call of an operator, a backward node or a record_function.
struct tp_torch_record;

// An at::RecordScope.
enum tp_torch_record_kind {
    TP_TORCH_FUNCTION = 0,
    TP_TORCH_BACKWARD_NODE = 1,
    TP_TORCH_USER_SCOPE = 7,
};

// A c10::IValue.
struct tp_torch_value {
    union {
        const void *object;
        int64_t integer;
        bool boolean;
    };
    uint32_t tag;
};

struct tp_torch_values {
    const struct tp_torch_value *items;
    size_t count;
};

enum tp_torch_value_kind {
    TP_TORCH_NONE,
    TP_TORCH_TENSOR,
    TP_TORCH_INTEGER,
    TP_TORCH_BOOLEAN,
    TP_TORCH_LIST,
    TP_TORCH_OTHER,
};

struct tp_torch_tensor {
    // A c10::ScalarType.
    uint16_t type;
    size_t dimensions;
    int64_t elements;
    const int64_t *shape;
    const int64_t *strides;
};

// Names an autograd node, and the operator that made it.
struct tp_torch_sequence {
    uint64_t thread;
    // -1 for an operator that makes no node, and for a node that no operator made.
    int64_t number;
};

struct tp_libtorch {
    const char *(*name)(const struct tp_torch_record *record);
    // It may end on another thread, and is no scope of this one.
    bool (*is_async)(const struct tp_torch_record *record);
    bool (*is_grad_enabled)(void);
    // -1 outside a backward pass.
    int (*graph_task)(void);
    void (*enable_callback)(uint64_t handle);
    void (*disable_callback)(uint64_t handle);
};

extern struct tp_libtorch tp_libtorch;

enum tp_libtorch_search {
    TP_LIBTORCH_NOT_LOADED,
    // Its symbols or layouts are not those expected. A warning has said so.
    TP_LIBTORCH_UNKNOWN,
    TP_LIBTORCH_FOUND,
};

// Checks each layout on objects that it makes itself. One thread at a time.
enum tp_libtorch_search tp_libtorch_find(void);

// start is made with TP_TORCH_START_CALLBACK. kinds has a bit for each tp_torch_record_kind. The callback is
// enabled. A record that has started ends, even if its callback is disabled meanwhile.
uint64_t tp_libtorch_add_callback(void (*start)(void), void (*end)(const struct tp_torch_record *record),
                                  unsigned kinds, bool with_inputs);

enum tp_torch_record_kind tp_torch_kind_of(const struct tp_torch_record *record);
struct tp_torch_sequence tp_torch_sequence_of(const struct tp_torch_record *record);
// Valid only in the start callback.
struct tp_torch_values tp_torch_inputs_of(const struct tp_torch_record *record);

// An undefined tensor is TP_TORCH_NONE.
enum tp_torch_value_kind tp_torch_value_kind(const struct tp_torch_value *value);
struct tp_torch_values tp_torch_list_of(const struct tp_torch_value *list);
// False for a tensor without plain sizes and strides: a nested, sparse or symbolic one.
bool tp_torch_tensor_of(const struct tp_torch_value *value, struct tp_torch_tensor *tensor);
