#include "agent/driver/kernels.h"

#include "agent/core/channel/queue.h"
#include "agent/core/settings.h"
#include "agent/driver/filter.h"
#include "agent/driver/habits.h"
#include "agent/driver/modules.h"
#include "common/communication_kernels.h"
#include "proto/hash.h"

#include <stdlib.h>

enum {
    MAX_PARAMETERS = 4096,
    // Scalars, pointers and small structs whole. Larger structs are mostly unused array slots that hold
    // whatever was on the stack, which would leak into the trace and make every launch's arguments distinct.
    MAX_KEPT_PARAMETER_BYTES = 64,
};

TP_THREAD_PART(cache_of, struct tp_cache, tp_cache_clear)

// The runtime API passes a CUkernel where the driver's parameter says CUfunction, and each has its own
// queries.
static bool describe_handle(struct tp_thread *thread, CUfunction function, struct tp_kernel_message *header,
                            const char **name, struct tp_bytes *signature)
{
    CUmodule module = NULL;
    CUdevice device;
    CUresult has_local_bytes;
    bool is_function = TP_DRIVER(cuFuncGetModule, &module, function) == CUDA_SUCCESS;
    if (is_function) {
        header->module = tp_module_of(thread, module, function, signature);
        has_local_bytes =
            TP_DRIVER(cuFuncGetAttribute, &header->local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function);
    } else if ((has_local_bytes = TP_DRIVER(cuCtxGetDevice, &device)) == CUDA_SUCCESS) {
        has_local_bytes = TP_DRIVER(cuKernelGetAttribute, &header->local_bytes,
                                    CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, (CUkernel)function, device);
    }
    if (has_local_bytes != CUDA_SUCCESS)
        header->local_bytes = -1;
    // The driver's word first: CUPTI's names can outlive their functions.
    const char *own_name = NULL;
    CUresult has_name = is_function ? TP_DRIVER(cuFuncGetName, &own_name, function)
                                    : TP_DRIVER(cuKernelGetName, &own_name, (CUkernel)function);
    *name = has_name == CUDA_SUCCESS && own_name ? own_name : *name ? *name : "";
    return is_function;
}

// Returns whether the driver gave the whole layout. It ends the list with CUDA_ERROR_INVALID_VALUE.
static bool append_parameters(CUfunction function, bool is_function, struct tp_bytes *message)
{
    size_t room = TP_MAX_ARGUMENT_BYTES - 1;
    for (size_t index = 0; index < MAX_PARAMETERS; index++) {
        size_t offset;
        size_t size;
        CUresult result = is_function
                              ? TP_DRIVER(cuFuncGetParamInfo, function, index, &offset, &size)
                              : TP_DRIVER(cuKernelGetParamInfo, (CUkernel)function, index, &offset, &size);
        if (result != CUDA_SUCCESS)
            return result == CUDA_ERROR_INVALID_VALUE;
        size_t kept = tp_min(tp_min(size, MAX_KEPT_PARAMETER_BYTES), room);
        room -= kept;
        struct tp_parameter parameter = {(uint16_t)offset, (uint16_t)size, (uint16_t)kept};
        tp_bytes_append(message, &parameter, sizeof parameter);
    }
    return true;
}

__attribute__((noinline)) static struct tp_known_kernel *learn(struct tp_thread *thread, CUfunction handle,
                                                               const char *name)
{
    uint32_t generation = tp_definition_generation();
    struct tp_kernel_message header = {0};
    struct tp_bytes signature = {0};
    struct tp_bytes message = {0};
    bool is_function = describe_handle(thread, handle, &header, &name, &signature);
    if (tp_may_communicate(name))
        tp_note_habit(TP_HABIT_COLLECTIVES);
    tp_bytes_append(&message, &header, sizeof header);
    bool has_layout = tp_collects(TP_COLLECT_ARGS) && append_parameters(handle, is_function, &message);
    if (!has_layout && !message.failed)
        message.size = sizeof header;
    size_t parameter_bytes = message.size - sizeof header;
    tp_bytes_append(&message, name, strnlen(name, TP_MAX_NAME_BYTES));
    tp_bytes_append_text(&message, "");

    struct tp_known_kernel *kernel = NULL;
    if (!message.failed && !signature.failed)
        kernel = tp_cached_new(cache_of(thread), sizeof *kernel + parameter_bytes + signature.size);
    if (kernel) {
        kernel->generation = generation;
        kernel->kept = tp_kernel_is_kept(name);
        kernel->has_layout = has_layout;
        kernel->parameter_count = (uint32_t)(parameter_bytes / sizeof(struct tp_parameter));
        kernel->signature_size = (uint32_t)signature.size;
        memcpy(kernel->parameters, message.data + sizeof header, parameter_bytes);
        if (signature.size)
            memcpy(kernel->parameters + kernel->parameter_count, signature.data, signature.size);
        ((struct tp_kernel_message *)message.data)->parameter_count = kernel->parameter_count;
        uint64_t key = tp_mix(XXH3_64bits(message.data, message.size), TP_MESSAGE_KERNEL);
        kernel->key = kernel->kept ? tp_define_once(TP_MESSAGE_KERNEL, key, &message) : key;
    }
    tp_bytes_free(&signature);
    tp_bytes_free(&message);
    return kernel;
}

struct tp_known_kernel *tp_kernel_if_known(struct tp_thread *thread, CUfunction handle)
{
    return tp_cache_get(cache_of(thread), (uintptr_t)handle);
}

struct tp_known_kernel *tp_kernel_of(struct tp_thread *thread, CUfunction handle, const char *name)
{
    struct tp_known_kernel *known = tp_kernel_if_known(thread, handle);
    if (known && known->key && known->generation == tp_definition_generation())
        return known;
    struct tp_known_kernel *kernel = learn(thread, handle, name);
    if (!kernel)
        return NULL;
    if (!tp_hash_table_put(&cache_of(thread)->entries, (uintptr_t)handle, kernel)) {
        tp_cached_free_chain(&kernel->cached);
        return NULL;
    }
    if (known) {
        kernel->cached.next = known->cached.next;
        known->cached.next = NULL;
        tp_cached_free_chain(&known->cached);
    }
    return kernel;
}
