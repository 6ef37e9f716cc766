// Reads a torch.Tensor without the GIL, through libtorch's stable C interface. Callable from any thread.
#pragma once

#include "agent/context/python/api.h"

// What a tensor's dtype, device and element size depend on.
struct tp_tensor_kind {
    int32_t dtype;
    int32_t device_type;
    int32_t device_index;
};

struct tp_tensor {
    struct tp_tensor_kind kind;
    int64_t dimensions;
    int64_t storage_offset;
    void *data;
    int64_t *shape;
    int64_t *strides;
};

// Where the object keeps its TensorImpl, whose address Python gave as _cdata. 0 if tensors cannot be read.
size_t tp_tensor_find_impl(const PyObject *object, uint64_t impl);

// object must be exactly a Tensor or a Parameter: a subclass could call back into Python.
bool tp_tensor_read(const PyObject *object, size_t impl_offset, struct tp_tensor *tensor);
