#include "agent/control/exit.h"

#include "agent/context/native_stack.h"
#include "agent/context/steps/function.h"
#include "agent/context/triton/arguments.h"
#include "agent/core/channel/queue.h"
#include "agent/core/imports.h"
#include "agent/core/log.h"
#include "agent/core/mailbox.h"
#include "agent/core/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

// How long running kernels get to finish before a forced flush takes their times.
#define KERNEL_PATIENCE (500 * TP_MILLISECOND)

enum {
    MAX_QUIETING_HANDLERS = 1024,
};

static _Atomic pid_t owner;
static _Atomic uint64_t time_left_ns = 1700 * TP_MILLISECOND;

// Takes no lock and allocates nothing, since _exit may be called from a signal handler.
static void write_end(int status)
{
    uint64_t start_ns = tp_now();
    uint64_t allowed_ns = tp_load_relaxed(&time_left_ns);
    atomic_store(&tp_mailbox.exiting, true);
    atomic_store(&tp_mailbox.drain_deadline_ns, start_ns + tp_min(KERNEL_PATIENCE, allowed_ns / 3));
    tp_worker_ask_and_wait(&tp_mailbox.worker, start_ns + allowed_ns * 2 / 3);
    tp_step_function_warn_if_unseen();
    if (!tp_send_end(status, start_ns + allowed_ns))
        tp_warn_once("the end of the trace was not written in time; is the folder's disk hanging?");
    // Too late for the trace, but only now has the writer seen a short program's launches.
    tp_step_function_warn_if_unseen();
    tp_store_relaxed(&time_left_ns, allowed_ns - tp_min(allowed_ns, tp_now() - start_ns));
}

static void finish(int status, void *unused)
{
    (void)unused;
    // A child made without fork's handlers has no threads of ours either.
    if (getpid() != owner)
        return;
    int saved_errno = errno;
    write_end(status);
    // A later exit handler or destructor may still launch. A handler that is registered during exit runs as
    // soon as the current one returns, when CUDA is evidently still alive.
    struct tp_thread *thread = tp_thread();
    if (thread)
        thread->after_next_launch = tp_exit_install;
    if (tp_settings.verify)
        TP_LOG_ONCE(TP_LOG_INFO, "verified %" PRIu64 " fast native stacks and %" PRIu64 " fast argument sets",
                    tp_native_stacks_verified(), tp_triton_arguments_verified());
    errno = saved_errno;
}

// Registered after CUPTI was loaded, so it runs before CUPTI's own teardown.
void tp_exit_install(void)
{
    owner = getpid();
    if (on_exit(finish, NULL) != 0)
        tp_warn_once("cannot register an exit handler: the trace will lack its last second");
}

static _Noreturn void finish_then_exit_at_once(int status)
{
    if (getpid() == owner)
        write_end(status);
    _exit(status);
}

static _Noreturn void finish_then_exit_quickly(int status)
{
    if (getpid() == owner)
        write_end(status);
    quick_exit(status);
}

// os._exit lies in one of these. Searching every library would page in the symbols of all.
static bool is_program_or_python(const char *file)
{
    return !*file || tp_starts_with(file, "libpython");
}

void tp_exit_intercept(void)
{
    static const struct tp_redirect redirects[] = {TP_REDIRECT("_exit", finish_then_exit_at_once),
                                                   TP_REDIRECT("_Exit", finish_then_exit_at_once),
                                                   TP_REDIRECT("quick_exit", finish_then_exit_quickly),
                                                   {0}};
    tp_redirect_imports(&(struct tp_import_rule){.is_file = is_program_or_python,
                                                 .redirects = redirects,
                                                 .loss = "an end by _exit will lose the last second"});
}

static void go_quiet(int status, void *unused)
{
    (void)status;
    (void)unused;
    int saved_errno = errno;
    // The round that is under way may be inside CUPTI.
    if (getpid() == owner && !atomic_exchange(&tp_mailbox.exiting, true))
        tp_worker_ask_and_wait(&tp_mailbox.worker, tp_now() + 100 * TP_MILLISECOND);
    errno = saved_errno;
}

void tp_exit_precede_new_libraries(void)
{
    // A handler cannot be taken back, and a program may load libraries for ever.
    static unsigned handlers;
    if (handlers++ < MAX_QUIETING_HANDLERS)
        on_exit(go_quiet, NULL);
}
