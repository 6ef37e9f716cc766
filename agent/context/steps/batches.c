#include "agent/context/steps/batches.h"

#include "agent/context/steps/marks.h"
#include "agent/core/log.h"

// Changed only with the GIL.
static _Atomic enum {
    ABSENT,
    STARTING,
    BUSY,
    WITHOUT_WORK,
} server;

// The mark of the batch that this thread is running. Its start is 0 if there is none.
TP_THREAD_PART(running_batch, struct tp_step_record, NULL)

static struct tp_step_record mark_now(Tpagent__StepMarkKind kind, const struct tp_server_function *function)
{
    uint64_t now_ns = tp_now();
    return (struct tp_step_record){
        .kind = kind, .key = function->server, .start_ns = now_ns, .end_ns = now_ns};
}

// A server that polls says so again and again.
static void note_no_work(struct tp_thread *thread, const struct tp_server_function *function)
{
    if (atomic_exchange(&server, WITHOUT_WORK) != WITHOUT_WORK)
        tp_mark_step(thread, mark_now(TP_MARK_KIND(NO_WORK), function));
}

static uint32_t known(int64_t size)
{
    return size > 0 && size <= UINT32_MAX ? (uint32_t)size : 0;
}

// The mark is written as the call returns, since only then is its padding known.
static PyObject *run_batch(struct tp_thread *thread, const struct tp_py_call *call,
                           const struct tp_server_function *function, struct tp_batch_facts facts)
{
    if (facts.requests <= 0 || facts.tokens < 0)
        tp_warn_once("cannot read the size of a batch from this version's %s", function->name);
    struct tp_step_record *mark = running_batch(thread);
    *mark = mark_now(TP_MARK_KIND(BATCH), function);
    mark->requests = known(facts.requests);
    mark->tokens = known(facts.tokens);
    tp_store_relaxed(&server, BUSY);
    tp_pass_step(mark);
    PyObject *result = tp_py_proceed(call);
    tp_record_step(thread, *mark, facts.kind);
    mark->start_ns = 0;
    return result;
}

static PyObject *on_call(const struct tp_py_call *call, const void *context)
{
    const struct tp_server_function *function = context;
    struct tp_thread *thread = tp_marking_thread();
    struct tp_step_record *batch = thread && running_batch(thread)->start_ns ? running_batch(thread) : NULL;
    // Only padding is told within a batch, and only there.
    if (!thread || (batch != NULL) != (function->role == TP_TELLS_PADDING))
        return tp_py_proceed(call);
    struct tp_batch_facts facts = function->read(call);
    if (tp_py.PyErr_Occurred())
        return NULL;
    if (batch && batch->tokens && !batch->padded_tokens && facts.padded_tokens >= batch->tokens)
        batch->padded_tokens = known(facts.padded_tokens);
    if (function->role == TP_RUNS_BATCH && !facts.is_empty)
        return run_batch(thread, call, function, facts);
    if (facts.is_empty && function->role != TP_ENDS_WORK)
        note_no_work(thread, function);
    PyObject *result = tp_py_proceed(call);
    // In a process that only sends requests to the engine, there has been no batch.
    if (function->role == TP_ENDS_WORK && tp_load_relaxed(&server) == BUSY && tp_marking_thread())
        note_no_work(thread, function);
    return result;
}

void tp_server_function_hook(PyObject *callable, const struct tp_server_function *function)
{
    if (tp_py_type(callable) == tp_py.PyFunction_Type && tp_py_hook(callable, on_call, function) &&
        function->role == TP_RUNS_BATCH && tp_load_relaxed(&server) == ABSENT)
        tp_store_relaxed(&server, STARTING);
}

bool tp_server_is_starting(void)
{
    return tp_load_relaxed(&server) == STARTING;
}
