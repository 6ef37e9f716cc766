// A frame is ranked by how much it is the user's own, from its file and function. The line that a report
// names is the innermost frame of the highest rank in its stack.
#include "converters/knowledge/naming.h"

#include "common/glob.h"

#define INDUCTOR_PREFIX "triton_"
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
#define AUTOGRAD "torch::autograd::"
#define AUTOGRAD_STEPS TP_WORDS("::apply(", "::reduce_grad(", "InputBuffer::add(")
#define AUTOGRAD_NODES AUTOGRAD "generated::"
// Parts of the names of driver calls.
#define ASYNCHRONOUS_CALLS TP_WORDS("Async", "Memset")

// Inductor writes its code to CACHE/ab/cab<49 more base-32 digits>.py, and the cache can be anywhere.
static bool is_generated_file(const char *path)
{
    const char *name = tp_base_name(path);
    size_t digits = strspn(name, "abcdefghijklmnopqrstuvwxyz234567");
    return name[0] == '<' ? !tp_equals_any(name, TYPED_CODE)
                          : name[0] == 'c' && digits == 52 && strcmp(name + digits, ".py") == 0;
}

enum ownership {
    FRAMEWORK,
    // An installed package: the user's own only if nothing else is.
    PACKAGE,
    // A step of PyTorch's backward pass, whose threads have no Python stack.
    BACKWARD_STEP,
    OWN,
};

static enum ownership python_ownership(const struct tp_call *call)
{
    if (tp_contains_any(call->file, FRAMEWORK_FILES) || is_generated_file(call->file))
        return FRAMEWORK;
    // Launchers are compiled from strings, and so is `python -c`, whose frames are the outermost.
    if (call->file[0] == '<') {
        for (const struct tp_call *caller = call->caller; caller; caller = caller->caller)
            if (strcmp(caller->file, call->file) != 0)
                return FRAMEWORK;
        return OWN;
    }
    if (tp_contains_any(call->file, PACKAGE_FILES))
        return PACKAGE;
    return strstr(call->file, STANDARD_LIBRARY) ? FRAMEWORK : OWN;
}

static enum ownership native_ownership(const struct tp_call *call)
{
    if (!call->function[0] || tp_starts_with_any(tp_base_name(call->file), SYSTEM_LIBRARIES) ||
        tp_starts_with_any(call->function, RUNTIME_FUNCTIONS))
        return FRAMEWORK;
    if (tp_starts_with(call->function, AUTOGRAD) && tp_contains_any(call->function, AUTOGRAD_STEPS))
        return BACKWARD_STEP;
    return tp_contains_any(call->file, PACKAGE_LIBRARIES) ? PACKAGE : OWN;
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

static enum ownership ownership_of(const struct tp_call *call)
{
    for (size_t i = 0; i < own_files.count; i++)
        if (is_claimed(call->file, own_files.globs[i]))
            return OWN;
    return call->line ? python_ownership(call) : native_ownership(call);
}

bool tp_is_user_call(const struct tp_call *call)
{
    return ownership_of(call) == OWN;
}

const struct tp_call *tp_user_call(const struct tp_call *stack)
{
    const struct tp_call *best = stack;
    enum ownership best_ownership = FRAMEWORK;
    for (const struct tp_call *call = stack; call && best_ownership != OWN; call = call->caller) {
        enum ownership ownership = ownership_of(call);
        if (ownership > best_ownership) {
            best = call;
            best_ownership = ownership;
        }
    }
    return best;
}

const struct tp_call *tp_model_call(const struct tp_call *stack)
{
    const struct tp_call *call = stack;
    while (call && (!call->line || python_ownership(call) == FRAMEWORK))
        call = call->caller;
    return call ? call : stack;
}

static const struct tp_call *path_of(struct tp_names *names, const struct tp_call *call, enum ownership least)
{
    while (call && ownership_of(call) < least)
        call = call->caller;
    if (!call)
        return NULL;
    struct tp_call copy = *call;
    copy.caller = path_of(names, call->caller, least);
    return tp_names_call(names, copy);
}

const struct tp_call *tp_user_path(struct tp_names *names, const struct tp_call *stack)
{
    const struct tp_call *own = tp_user_call(stack);
    return own ? path_of(names, own, ownership_of(own)) : NULL;
}

char *tp_call_text(const struct tp_call *call, bool whole_path)
{
    if (!call)
        return tp_strdup("(no stack)");
    if (!call->line && !call->file[0] && call->function[0])
        return tp_strdup(call->function);
    const char *file = whole_path ? call->file : tp_base_name(call->file);
    if (call->line)
        return tp_sprintf("%s:%u in %s", file, call->line, call->function);
    const char *signature = call->function[0] ? call->function : "?";
    TP_FREED char *function = whole_path ? tp_strdup(signature) : tp_function_name(signature);
    if (!tp_starts_with(function, AUTOGRAD_NODES) || !tp_ends_with(function, "::apply"))
        return tp_sprintf("%s in %s", function, file[0] ? file : "?");
    const char *node = function + strlen(AUTOGRAD_NODES);
    return tp_sprintf("%.*s in the backward pass", (int)strcspn(node, ":"), node);
}

char *tp_range_text(const struct tp_call *range)
{
    if (!range || !range->caller)
        return tp_strdup(range ? range->function : "(no range)");
    TP_FREED char *outer = tp_range_text(range->caller);
    return tp_sprintf("%s > %s", outer, range->function);
}

size_t tp_kernel_family_length(const char *name)
{
    size_t whole = strlen(name);
    size_t length = whole;
    while (length && isdigit((unsigned char)name[length - 1]))
        length--;
    bool numbered = tp_starts_with(name, INDUCTOR_PREFIX) && length < whole && name[length - 1] == '_';
    return numbered ? length - 1 : whole;
}

char *tp_place_text(const struct tp_call *stack, size_t frames)
{
    struct tp_buffer text = {0};
    const struct tp_call *own = tp_user_call(stack);
    for (const struct tp_call *call = own; call && frames; call = call->caller) {
        if (call != own && !tp_is_user_call(call))
            continue;
        TP_FREED char *frame =
            call->line ? tp_sprintf("%s (%s:%u)", call->function, tp_base_name(call->file), call->line)
                       : tp_call_text(call, false);
        tp_buffer_printf(&text, "%s%s", call == own ? "" : ", from ", frame);
        frames--;
    }
    return tp_buffer_take(&text);
}

bool tp_is_asynchronous_call(const char *name)
{
    return name && tp_contains_any(name, ASYNCHRONOUS_CALLS);
}
