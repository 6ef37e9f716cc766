#include "converters/knowledge/owners.h"

#include "common/glob.h"
#include "converters/knowledge/activities.h"
#include "converters/knowledge/wrappers.h"

// Parts of the paths of Python files.
#define FRAMEWORK_FILES                                                                                      \
    TP_WORDS("-packages/torch/", "-packages/triton/", "-packages/jax/", "-packages/cupy/", "/torch/_",       \
             "/torch/nn/", "/torch/autograd/", "/torch/cuda/", "/triton/runtime/", "/triton/backends/",      \
             "/torchinductor_")
#define PACKAGE_FILES TP_WORDS("/site-packages/", "/dist-packages/")
#define STANDARD_LIBRARY "/lib/python3"
// The names of code that was typed, and not generated.
#define TYPED_CODE TP_WORDS("<string>", "<stdin>")
// How the names of native libraries and functions begin, and parts of the paths of packages' libraries.
#define SYSTEM_LIBRARIES                                                                                     \
    TP_WORDS("libcu", "libnv", "libnccl", "libtpagent", "libc.so", "ld-", "libstdc++", "libpthread",         \
             "libpython", "python")
#define RUNTIME_FUNCTIONS                                                                                    \
    TP_WORDS("cudaLaunch", "cudaGraphLaunch", "__cuda", "__device_stub", "__wrapper__device_stub",           \
             "libcudart_static", "cudaError ", "_start")
#define PACKAGE_LIBRARIES TP_WORDS("-packages/", "libtorch")
#define AUTOGRAD_STEPS TP_WORDS("::apply(", "::reduce_grad(", "InputBuffer::add(")

// Frames that only lead on to others, or wait: parts of their files' paths, their functions, and how the
// names of those begin.
#define PLUMBING_FILES                                                                                       \
    TP_WORDS("/torch/_", "/torch/nn/modules/", "/torch/cuda/", "/torch/utils/_",                             \
             "/torch/autograd/function.py", "/torch/autograd/profiler.py", "/torch/overrides.py",            \
             "/torch/fx/", "-packages/triton/", "/triton/runtime/", "/triton/backends/", "/torchinductor_",  \
             "/jax/_src/traceback_util.py", "/jax/_src/pjit.py", "/jax/_src/profiler.py")
#define PLUMBING_OF_PYTHON                                                                                   \
    TP_WORDS("/threading.py", "/queue.py", "/selectors.py", "/contextlib.py", "/functools.py", "/runpy.py",  \
             "/multiprocessing/", "/concurrent/", "/asyncio/runners.py", "/asyncio/events.py")
#define PLUMBING_FUNCTIONS                                                                                   \
    TP_WORDS("inner", "wait", "synchronize", "run_until_complete", "run_forever", "_engine_run_backward",    \
             "__torch_function__", "__torch_dispatch__", "__enter__", "__exit__", "__getattr__",             \
             "__getattribute__", "__setattr__", "<lambda>", "<genexpr>", "<listcomp>", "<dictcomp>",         \
             "<setcomp>")
#define PLUMBING_PREFIXES TP_WORDS("wrapper", "wrapped", "_wrapper", "_wrapped", "decorate", "decorator")

// Inductor writes its code to CACHE/ab/cab<49 more base-32 digits>.py, and the cache can be anywhere.
bool tp_is_generated_file(const char *path)
{
    const char *name = tp_base_name(path);
    size_t digits = strspn(name, "abcdefghijklmnopqrstuvwxyz234567");
    return name[0] == '<' ? !tp_equals_any(name, TYPED_CODE)
                          : name[0] == 'c' && digits == 52 && strcmp(name + digits, ".py") == 0;
}

static bool is_command_text(const struct tp_call *call)
{
    return call->line == 1 && strcmp(call->file, "<string>") == 0 && !call->caller;
}

const struct tp_call *tp_shown_call(const struct tp_call *call)
{
    static const struct tp_call command = {
        .function = "the command of python -c", .file = "", .source = "", .depth = 1};
    return call && is_command_text(call) ? &command : call;
}

static enum tp_owner python_owner(const struct tp_call *call)
{
    if (tp_contains_any(call->file, FRAMEWORK_FILES) || tp_is_generated_file(call->file) ||
        is_command_text(call))
        return TP_OWNER_FRAMEWORK;
    // Launchers are compiled from strings, and so is `python -c`, whose frames are the outermost.
    if (call->file[0] == '<') {
        for (const struct tp_call *caller = call->caller; caller; caller = caller->caller)
            if (strcmp(caller->file, call->file) != 0)
                return TP_OWNER_FRAMEWORK;
        return TP_OWNER_USER;
    }
    if (tp_contains_any(call->file, PACKAGE_FILES))
        return TP_OWNER_PACKAGE;
    return strstr(call->file, STANDARD_LIBRARY) ? TP_OWNER_FRAMEWORK : TP_OWNER_USER;
}

static enum tp_owner native_owner(const struct tp_call *call)
{
    if (!call->function[0] || tp_starts_with_any(tp_base_name(call->file), SYSTEM_LIBRARIES) ||
        tp_starts_with_any(call->function, RUNTIME_FUNCTIONS))
        return TP_OWNER_FRAMEWORK;
    if (tp_starts_with(call->function, TP_AUTOGRAD) && tp_contains_any(call->function, AUTOGRAD_STEPS))
        return TP_OWNER_BACKWARD_STEP;
    return tp_contains_any(call->file, PACKAGE_LIBRARIES) ? TP_OWNER_PACKAGE : TP_OWNER_USER;
}

// Set once, before any thread starts.
static struct {
    const char *const *globs;
    size_t count;
} own_files;

void tp_set_own_files(const char *const *globs, size_t count)
{
    own_files.globs = globs;
    own_files.count = count;
}

// A glob that does not begin at the root may begin at any folder, and may name one.
static bool is_claimed(const char *path, const char *glob)
{
    glob += tp_starts_with(glob, "./") ? 2 : 0;
    TP_FREED char *file = tp_sprintf("%s%s", glob[0] == '/' ? "" : "*/", glob);
    TP_FREED char *folder = tp_sprintf("%s%s*", file, tp_ends_with(glob, "/") ? "" : "/");
    return tp_glob_match(glob, path) || tp_glob_match(file, path) || tp_glob_match(folder, path);
}

static enum tp_owner file_owner(const struct tp_call *call)
{
    for (size_t i = 0; i < own_files.count; i++)
        if (is_claimed(call->file, own_files.globs[i]))
            return TP_OWNER_USER;
    return call->line ? python_owner(call) : native_owner(call);
}

enum tp_owner tp_owner_of(const struct tp_call *call)
{
    enum tp_owner owner = file_owner(call);
    return owner == TP_OWNER_USER && tp_forwards_arguments(call) ? TP_OWNER_FRAMEWORK : owner;
}

bool tp_is_own_line(const struct tp_call *call, const struct tp_call *callee)
{
    return tp_is_user_call(call) && !tp_stands_in_for_forward(call, callee);
}

bool tp_is_plumbing(const struct tp_call *call)
{
    // Whatever it is called, a wrapper passes on all its arguments. Compiled code stands at its "def".
    if (strstr(call->source, "*args") || tp_forwards_arguments(call) || tp_starts_with(call->source, "def "))
        return true;
    return tp_equals_any(call->function, PLUMBING_FUNCTIONS) ||
           tp_starts_with_any(call->function, PLUMBING_PREFIXES) ||
           tp_ends_with(call->function, "_wrapper") || call->file[0] == '<' ||
           tp_is_generated_file(call->file) ||
           (tp_contains_any(call->file, PLUMBING_FILES) &&
            !tp_activity_at(TP_ACTIVITY_IN_PYTHON, call->file, call->function)) ||
           (!tp_path_in_packages(call->file) && tp_contains_any(call->file, PLUMBING_OF_PYTHON));
}

const char *tp_path_in_packages(const char *path)
{
    for (const char *const *folder = PACKAGE_FILES; *folder; folder++) {
        const char *found = strstr(path, *folder);
        if (found)
            return found + strlen(*folder);
    }
    return NULL;
}
