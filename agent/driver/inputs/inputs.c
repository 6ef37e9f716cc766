#include "agent/driver/inputs/inputs.h"

#include "agent/context/triton/bridge.h"
#include "agent/core/autotuners.h"
#include "agent/core/channel/queue.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"
#include "agent/driver/call.h"
#include "agent/driver/faults.h"
#include "agent/driver/inputs/statistics.h"
#include "agent/driver/kernels.h"
#include "proto/format_limits.h"
#include "proto/hash.h"

#include <pthread.h>
#include <stdlib.h>

#define WRITER_PATIENCE (10 * TP_SECOND)

enum {
    MAX_KERNELS = 1 << 16,
};

// The packed LaunchInputs of the thread's launch, less the fields that its end gives. Empty without one.
TP_THREAD_PART(pending, struct tp_bytes, NULL)

static struct {
    pthread_mutex_t lock;
    // By kernel key. The values are counts, not pointers.
    struct tp_hash_table launches;
    _Atomic uint64_t kept_bytes;
} seen = {.lock = PTHREAD_MUTEX_INITIALIZER};

// Whether this launch is among those that are kept.
static bool count_launch(uint64_t kernel, bool counts)
{
    pthread_mutex_lock(&seen.lock);
    uintptr_t earlier = (uintptr_t)tp_hash_table_get(&seen.launches, kernel);
    bool has_room = earlier || seen.launches.count < MAX_KERNELS;
    if (counts && has_room)
        has_room = tp_hash_table_put(&seen.launches, kernel, (void *)(earlier + 1));
    pthread_mutex_unlock(&seen.lock);
    const struct tp_tensor_settings *limits = &tp_settings.tensors;
    bool is_skipped = earlier < limits->skipped_launches;
    return has_room && (is_skipped ? !counts : earlier - limits->skipped_launches < limits->launches);
}

// Lists the launch's tensors, if they are wanted.
static void list_tensors(struct tp_thread *thread, CUfunction function, struct tp_bytes *tensors)
{
    const tp_py_frame *frame = tp_python_frames_begin(thread);
    const struct tp_known_kernel *kernel =
        tp_triton_is_launcher(frame) ? tp_kernel_of(thread, function, NULL) : NULL;
    // The first look spares later launches the walk over their frames.
    if (kernel && kernel->kept && kernel->signature_size && count_launch(kernel->key, false) &&
        !tp_python_any_frame(frame, tp_is_autotuner_frame) && count_launch(kernel->key, true) &&
        !tp_triton_list_inputs(tp_kernel_signature(kernel), kernel->signature_size, tensors))
        tp_warn_once("cannot list a Triton launch's tensors in this version of Triton or PyTorch");
    tp_python_frames_end(thread);
}

// Sends the writer the memory, one piece at a time, and leaves the pieces' names in storage.
static const char *keep_contents(const uint8_t *memory, size_t size, Tpagent__TensorData *data,
                                 struct tp_bytes *storage)
{
    // Half of the disk is for blobs, and IR needs its share of that.
    uint64_t quota = tp_min(tp_settings.tensors.quota, tp_settings.max_disk / 4);
    if (atomic_fetch_add(&seen.kept_bytes, size) + size > quota) {
        atomic_fetch_sub(&seen.kept_bytes, size);
        return "contents had reached TRITONPARSE_TENSOR_STORAGE_QUOTA, or a quarter of TPAGENT_MAX_DISK";
    }
    size_t count = (size + TP_TENSOR_PIECE_BYTES - 1) / TP_TENSOR_PIECE_BYTES;
    char **names = (char **)tp_bytes_extend(storage, count * (sizeof(char *) + TP_CONTENT_HASH_DIGITS + 1));
    if (!names)
        return "the agent ran out of memory";
    for (size_t i = 0; i < count; i++) {
        size_t length = tp_min(TP_TENSOR_PIECE_BYTES, size - i * TP_TENSOR_PIECE_BYTES);
        names[i] = (char *)(names + count) + i * (TP_CONTENT_HASH_DIGITS + 1);
        tp_content_hash(memory + i * TP_TENSOR_PIECE_BYTES, length, names[i]);
        if (!tp_send(TP_MESSAGE_BLOB, 0, memory + i * TP_TENSOR_PIECE_BYTES, length) ||
            !tp_worker_ask_and_wait(&tp_writer_worker, tp_now() + WRITER_PATIENCE)) {
            atomic_fetch_add(&seen.kept_bytes, quota);
            return "the writer could not keep up";
        }
    }
    data->blobs = names;
    data->n_blobs = count;
    data->size = size;
    return NULL;
}

// Pinned host memory is read where it lies. Anything else is copied into *copy, which the caller frees.
static const char *fetch(const struct tp_coming_launch *launch, const struct tp_input_tensor *tensor,
                         size_t size, void **copy)
{
    if (size > tp_settings.tensors.max_bytes)
        return "it is larger than TRITONPARSE_TENSOR_SIZE_LIMIT";
    if (!tensor->address)
        return "it has no memory";
    if (strcmp(tensor->device, "cpu") == 0)
        return NULL;
    *copy = malloc(size);
    return *copy ? tp_copy_from_device(launch, tensor->address, size, *copy) : "the agent ran out of memory";
}

static void append_packed(struct tp_bytes *packed, const Tpagent__LaunchInputs *inputs)
{
    uint8_t *space = tp_bytes_extend(packed, tpagent__launch_inputs__get_packed_size(inputs));
    if (space)
        tpagent__launch_inputs__pack(inputs, space);
}

// Protobuf merges messages that are written end to end, so each tensor is packed as a message by itself.
static void add_tensor(const struct tp_coming_launch *launch, struct tp_input_tensor *tensor,
                       const char *failure, struct tp_bytes *packed)
{
    Tpagent__Tensor identity = TPAGENT__TENSOR__INIT;
    identity.dtype = tensor->dtype;
    identity.device = tensor->device;
    identity.element_size = tensor->element_size;
    identity.n_shape = identity.n_stride = tensor->dimensions;
    identity.shape = tensor->shape;
    identity.stride = tensor->strides;
    identity.storage_offset = tensor->storage_offset;
    identity.data_ptr = tensor->address;
    Tpagent__TensorData data = TPAGENT__TENSOR_DATA__INIT;
    data.tensor = &identity;

    Tpagent__TensorStatistics statistics = TPAGENT__TENSOR_STATISTICS__INIT;
    struct tp_bytes names = {0};
    void *copy = NULL;
    size_t size = tp_tensor_extent(tensor);
    if (size && !failure && !(failure = fetch(launch, tensor, size, &copy))) {
        const void *memory = copy ? copy : (const void *)tensor->address;
        data.statistics = tp_tensor_statistics(tensor, memory, &statistics) ? &statistics : NULL;
        failure = tp_settings.tensors.keeps_contents ? keep_contents(memory, size, &data, &names) : NULL;
    }
    if (failure) {
        data.note = (char *)failure;
        tp_warn_once("a tensor of %zu bytes is not kept whole: %s", size, failure);
    }
    Tpagent__LaunchInputs inputs = TPAGENT__LAUNCH_INPUTS__INIT;
    inputs.tensors = &(Tpagent__TensorData *){&data};
    inputs.n_tensors = 1;
    append_packed(packed, &inputs);
    tp_bytes_free(&names);
    free(copy);
}

void tp_inputs_read(struct tp_thread *thread, const struct tp_coming_launch *launch)
{
    // To wait for a stream, or to copy, would spoil a capture on any thread.
    if (tp_mode_of(tp_mode_word()) != TP_MODE_RECORD || !tp_captures_hold())
        return;
    struct tp_bytes list = {0};
    list_tensors(thread, launch->function, &list);
    if (list.size && !list.failed) {
        tp_driver_call_begin(thread, TP_IN_OWN_WORK);
        const char *failure = tp_await_earlier_work(launch);
        for (size_t i = 0; i < list.size / sizeof(struct tp_input_tensor); i++)
            add_tensor(launch, (struct tp_input_tensor *)list.data + i, failure, pending(thread));
        tp_driver_call_end(thread);
    }
    tp_bytes_free(&list);
    tp_captures_release();
}

void tp_inputs_send(struct tp_thread *thread, uint64_t launch_ns)
{
    struct tp_bytes *packed = pending(thread);
    if (packed->size && launch_ns) {
        Tpagent__LaunchInputs launch = TPAGENT__LAUNCH_INPUTS__INIT;
        launch.launch_ns = launch_ns;
        launch.thread = thread->id;
        append_packed(packed, &launch);
        if (packed->failed || !tp_send(TP_MESSAGE_LAUNCH_INPUTS, 0, packed->data, packed->size))
            tp_add_relaxed(&tp_lost.contexts, 1);
    }
    tp_bytes_free(packed);
}
