// The functions that the library exports. CUDA calls the first from cuInit, and each copy of NVTX the
// others.
#include "agent/context/nvtx/entries.h"
#include "agent/context/python/stack.h"
#include "agent/context/steps/search.h"
#include "agent/context/torch/operators.h"
#include "agent/control/control.h"
#include "agent/control/exit.h"
#include "agent/control/sources.h"
#include "agent/core/channel/queue.h"
#include "agent/core/identity.h"
#include "agent/core/libcuda.h"
#include "agent/core/libraries.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"
#include "agent/core/program_settings.h"
#include "agent/core/settings.h"
#include "agent/writer/writer.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

EXPORT int InitializeInjection(void);
EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(unsigned id));
EXPORT int InitializeInjectionNvtxExtension(void *module_info);

static atomic_bool started;

// CUDA does not work in the child of a process that has used it. Before that, the child may start on its own.
static void after_fork_in_child(void)
{
    if (tp_load_relaxed(&started)) {
        tp_mode_set(TP_MODE_OFF);
        return;
    }
    tp_threads_reset();
    tp_chunks_reset();
    tp_queues_reset();
    tp_store_relaxed(&tp_lost.spans, 0);
}

static void watch_forks_once(void)
{
    static atomic_bool watching;
    if (atomic_exchange(&watching, true))
        return;
    pthread_atfork(NULL, NULL, after_fork_in_child);
    tp_keep_walks_apart_from_forks();
}

// Each copy of NVTX reads this variable at its first call, and never again.
static void offer_to_nvtx(void)
{
    Dl_info self;
    char path[PATH_MAX];
    if (!tp_getenv("NVTX_INJECTION64_PATH") && dladdr(&started, &self) && realpath(self.dli_fname, path))
        setenv("NVTX_INJECTION64_PATH", path, 1);
}

static bool start(void)
{
    tp_settings_read(&tp_settings);
    tp_libraries_start();
    if (tp_settings.off || !tp_identity_read())
        return false;
    tp_driver_load();
    if (!tp_sources_start())
        return false;
    watch_forks_once();
    tp_send_variables();
    tp_send_cpu_count();
    bool reads_frames = tp_collects(TP_COLLECT_PYTHON | TP_COLLECT_ARGS | TP_COLLECT_IR | TP_COLLECT_OPS);
    bool has_python = (reads_frames || tp_settings.step_is_function) && tp_python_find();
    if (has_python && reads_frames)
        tp_python_stacks_start(tp_step_search_soon);
    if (!tp_writer_start() || !tp_control_start()) {
        tp_sources_stop();
        return false;
    }
    tp_exit_install();
    tp_operators_attach();
    if (has_python)
        tp_step_search_start();
    // This is within cuInit, and the start-up is sampled from here on.
    struct tp_thread *thread = has_python && reads_frames ? tp_thread() : NULL;
    if (thread) {
        tp_python_frames_begin(thread);
        tp_python_frames_end(thread);
    }
    if (tp_collects(TP_COLLECT_NVTX))
        offer_to_nvtx();
    return true;
}

// Always succeeds: the program must run on whether or not we do.
int InitializeInjection(void)
{
    int saved_errno = errno;
    if (!atomic_exchange(&started, true) && !start())
        tp_mode_set(TP_MODE_OFF);
    tp_clear_loader_error();
    errno = saved_errno;
    return 1;
}

int InitializeInjectionNvtx2(const void *(*get_export_table)(unsigned id))
{
    int saved_errno = errno;
    bool attached = tp_mode_of(tp_mode_word()) != TP_MODE_OFF && tp_settings_want_nvtx();
    if (attached) {
        watch_forks_once();
        attached = tp_nvtx_attach(get_export_table);
    }
    errno = saved_errno;
    return attached;
}

// A copy of NVTX has tried InitializeInjectionNvtx2 by now.
int InitializeInjectionNvtxExtension(void *module_info)
{
    int saved_errno = errno;
    bool attached = tp_mode_of(tp_mode_word()) != TP_MODE_OFF && tp_settings_want_nvtx();
    if (attached)
        tp_nvtx_attach_extension(module_info);
    errno = saved_errno;
    return attached;
}
