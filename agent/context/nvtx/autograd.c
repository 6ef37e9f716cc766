#include "agent/context/nvtx/autograd.h"

#include "agent/context/python/stack.h"
#include "agent/context/python/threads.h"
#include "agent/core/libraries.h"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

// The innermost frame under both Tensor.backward and torch.autograd.grad.
static const char waiting_function[] = "_engine_run_backward";

struct worker {
    bool is_known;
    // NULL on a thread that is not autograd's.
    int (*current_graph_task)(void);
};

static void forget(void *worker)
{
    *(struct worker *)worker = (struct worker){0};
}

TP_THREAD_PART(worker_of, struct worker, forget)

__attribute__((noinline)) static void identify(struct worker *worker)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    worker->is_known = true;
    if (!tp_starts_with(name, "pt_autograd_"))
        return;
    void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    worker->current_graph_task =
        library ? dlsym(library, "_ZN5torch8autograd25get_current_graph_task_idEv") : NULL;
    tp_clear_loader_error();
}

int tp_backward_pass(struct tp_thread *thread)
{
    struct worker *worker = worker_of(thread);
    if (!worker->is_known)
        identify(worker);
    return worker->current_graph_task ? worker->current_graph_task() : TP_NO_BACKWARD_PASS;
}

// A thread that is not waiting may free its frames meanwhile. The kernel does the copying, so that cannot
// fault.
static bool copy_from(const void *base, size_t offset, void *out, size_t size)
{
    struct iovec from = {(void *)((uintptr_t)base + offset), size};
    return base && process_vm_readv(getpid(), &(struct iovec){out, size}, 1, &from, 1, 0) == (ssize_t)size;
}

static const void *follow(const void *base, size_t offset)
{
    const void *pointer;
    return copy_from(base, offset, (void *)&pointer, sizeof pointer) ? pointer : NULL;
}

static bool is_waiting(const char *state)
{
    const void *frame = follow(state, tp_py.layout.state_frame);
    if (tp_py.layout.has_cframe)
        frame = follow(frame, tp_py.layout.cframe_frame);
    const void *name = follow(tp_py_untagged(follow(frame, tp_py.layout.frame_code)), tp_py.layout.code_name);
    char text[sizeof waiting_function];
    return copy_from(name, tp_py.layout.ascii_data, text, sizeof text) &&
           memcmp(text, waiting_function, sizeof text) == 0;
}

struct tp_thread *tp_backward_caller(struct tp_thread *worker)
{
    struct tp_thread *caller = NULL;
    for (struct tp_thread *thread = tp_threads(); thread && tp_python_frames_are_readable();
         thread = thread->next) {
        if (thread == worker || !is_waiting(tp_python_thread_of(thread).state))
            continue;
        if (caller)
            return NULL;
        caller = thread;
    }
    return caller;
}
