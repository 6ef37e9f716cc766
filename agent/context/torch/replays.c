#include "agent/context/torch/replays.h"

#include "agent/context/steps/marks.h"
#include "agent/core/imports.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

typedef int graph_launcher(void *executable, void *stream);

static _Atomic(graph_launcher *) real_launch;
static _Thread_local bool is_replaying;

bool tp_torch_is_replaying(void)
{
    return is_replaying;
}

static int launch_graph(void *executable, void *stream)
{
    int saved_errno = errno;
    struct tp_thread *thread = tp_marking_thread();
    uint64_t now_ns = tp_now();
    if (thread)
        tp_mark_step(thread, (struct tp_step_record){.kind = TP_MARK_KIND(REPLAY),
                                                     .key = (uintptr_t)executable,
                                                     .start_ns = now_ns,
                                                     .end_ns = now_ns});
    errno = saved_errno;
    is_replaying = true;
    int result = atomic_load(&real_launch)(executable, stream);
    is_replaying = false;
    return result;
}

static bool is_torch(const char *file)
{
    return strcmp(file, "libtorch_cuda.so") == 0;
}

// As the loader does: a preloaded library comes before the runtime that PyTorch brought.
static bool find_real_launch(void *library)
{
    void *global = dlsym(RTLD_DEFAULT, "cudaGraphLaunch");
    void *found = global ? global : dlsym(library, "cudaGraphLaunch");
    if (found)
        atomic_store(&real_launch, (graph_launcher *)found);
    return found;
}

void tp_torch_replays_intercept(void)
{
    static const struct tp_redirect redirects[] = {TP_REDIRECT("cudaGraphLaunch", launch_graph), {0}};
    if (!atomic_load(&real_launch))
        tp_redirect_imports(&(struct tp_import_rule){.is_file = is_torch,
                                                     .accepts = find_real_launch,
                                                     .redirects = redirects,
                                                     .loss = "replays are not timed between windows"});
}
