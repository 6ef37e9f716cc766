#include "agent/context/triton/tensors.h"

#include "agent/core/libraries.h"

#include <dlfcn.h>

#define FUNCTIONS(X)                                                                                         \
    X(dtype, int32_t)                                                                                        \
    X(device_type, int32_t)                                                                                  \
    X(device_index, int32_t)                                                                                 \
    X(dim, int64_t)                                                                                          \
    X(storage_offset, int64_t)                                                                               \
    X(data_ptr, void *)                                                                                      \
    X(sizes, int64_t *)                                                                                      \
    X(strides, int64_t *)

// Each takes an at::Tensor, which is one pointer to a TensorImpl, and returns 0 on success.
// NOLINTBEGIN(bugprone-macro-parentheses)
static struct {
#define X(name, type) _Atomic(int32_t(*)(const void *, type *)) name;
    FUNCTIONS(X)
#undef X
} get;
// NOLINTEND(bugprone-macro-parentheses)

// No lock and no pthread_once: the caller may hold the GIL, which a thread inside dlopen can be waiting for.
static bool find_functions(void)
{
    static atomic_bool found;
    if (tp_load_acquire(&found))
        return true;
    void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    bool complete = library != NULL;
#define X(name, type)                                                                                        \
    tp_store_relaxed(&get.name, complete ? dlsym(library, "aoti_torch_get_" #name) : NULL);                  \
    complete = tp_load_relaxed(&get.name) != NULL;
    FUNCTIONS(X)
#undef X
    tp_clear_loader_error();
    // Pairs with the load above, after which a thread calls these functions.
    tp_store_release(&found, complete);
    return complete;
}

size_t tp_tensor_find_impl(const PyObject *object, uint64_t impl)
{
    // Directly after the object's header, or behind a flag in PyTorch before 2.10.
    for (size_t offset = 16; offset <= 24; offset += 8)
        if ((uintptr_t)tp_py_pointer_at(object, offset) == impl)
            return find_functions() ? offset : 0;
    return 0;
}

bool tp_tensor_read(const PyObject *object, size_t impl_offset, struct tp_tensor *tensor)
{
    const void *handle = (const char *)object + impl_offset;
    return !(tp_load_relaxed(&get.dtype)(handle, &tensor->kind.dtype) ||
             tp_load_relaxed(&get.device_type)(handle, &tensor->kind.device_type) ||
             tp_load_relaxed(&get.device_index)(handle, &tensor->kind.device_index) ||
             tp_load_relaxed(&get.dim)(handle, &tensor->dimensions) ||
             tp_load_relaxed(&get.storage_offset)(handle, &tensor->storage_offset) ||
             tp_load_relaxed(&get.data_ptr)(handle, &tensor->data) ||
             tp_load_relaxed(&get.sizes)(handle, &tensor->shape) ||
             tp_load_relaxed(&get.strides)(handle, &tensor->strides));
}
