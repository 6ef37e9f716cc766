#include "agent/driver/faults.h"

#include "agent/core/losses.h"
#include "agent/core/worker.h"

#define HOLD_PATIENCE (20 * TP_SECOND)

static struct {
    _Atomic uint32_t captures;
    // A requester adds to the first and then reads the second, and a holder does the reverse. So at least one
    // of them sees the other.
    _Atomic int32_t capture_requests;
    _Atomic uint32_t capture_holders;
    _Atomic(CUcontext) last_context;
} program;

void tp_note_device_fault(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_LAUNCH_FAILED: {
        const char *name = NULL;
        bool named = TP_DRIVER(cuGetErrorName, result, &name) == CUDA_SUCCESS && name;
        atomic_store(&tp_lost.device_fault, named ? name : "a sticky CUDA error");
        break;
    }
    default:
        break;
    }
}

void tp_check_for_device_fault(void)
{
    // Querying the default stream would break a capture.
    CUcontext context = atomic_load(&program.last_context);
    if (!context || atomic_load(&program.captures) || TP_DRIVER(cuCtxPushCurrent_v2, context) != CUDA_SUCCESS)
        return;
    tp_note_device_fault(TP_DRIVER(cuStreamQuery, NULL));
    TP_DRIVER(cuCtxPopCurrent_v2, &context);
}

void tp_note_context(CUcontext context, bool is_alive)
{
    if (is_alive)
        atomic_store(&program.last_context, context);
    else
        atomic_compare_exchange_strong(&program.last_context, &context, NULL);
}

void tp_note_capture(bool begins)
{
    // One that ends may have begun before anyone counted.
    uint32_t count = atomic_load(&program.captures);
    while ((begins || count) &&
           !atomic_compare_exchange_weak(&program.captures, &count, begins ? count + 1 : count - 1))
        continue;
}

bool tp_has_open_capture(void)
{
    return atomic_load(&program.captures);
}

void tp_forget_contexts(void)
{
    atomic_store(&program.last_context, NULL);
    atomic_store(&program.captures, 0);
}

void tp_note_capture_request(bool begins)
{
    atomic_fetch_add(&program.capture_requests, begins ? 1 : -1);
    uint64_t deadline_ns = tp_now() + HOLD_PATIENCE;
    while (begins && atomic_load(&program.capture_holders) && tp_now() < deadline_ns)
        tp_sleep(TP_MILLISECOND);
}

bool tp_captures_hold(void)
{
    atomic_fetch_add(&program.capture_holders, 1);
    // In this order, since a request ends only after its capture is counted.
    bool is_held = atomic_load(&program.capture_requests) <= 0 && !atomic_load(&program.captures);
    if (!is_held)
        tp_captures_release();
    return is_held;
}

void tp_captures_release(void)
{
    atomic_fetch_sub(&program.capture_holders, 1);
}
