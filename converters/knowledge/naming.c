#include "converters/knowledge/naming.h"

#include "common/glob.h"
#include "converters/util/demangle.h"
#include "converters/util/memory.h"
#include "converters/util/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define INDUCTOR_PREFIX "triton_"

// Inductor writes its code to CACHE/ab/cab<49 more base-32 digits>.py, and the cache can be anywhere.
static bool is_generated_file(const char *path)
{
    const char *name = tp_base_name(path);
    size_t digits = strspn(name, "abcdefghijklmnopqrstuvwxyz234567");
    return name[0] == '<' ? strcmp(name, "<string>") != 0 && strcmp(name, "<stdin>") != 0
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
    static const char *const frameworks[] = {"-packages/torch/",  "-packages/triton/", "-packages/jax/",
                                             "-packages/cupy/",   "/torch/_",          "/torch/nn/",
                                             "/torch/autograd/",  "/torch/cuda/",      "/triton/runtime/",
                                             "/triton/backends/", "/torchinductor_",   NULL};
    if (tp_contains_any(call->file, frameworks) || is_generated_file(call->file))
        return FRAMEWORK;
    // Launchers are compiled from strings, and so is `python -c`, whose frames are the outermost.
    if (call->file[0] == '<') {
        for (const struct tp_call *caller = call->caller; caller; caller = caller->caller)
            if (strcmp(caller->file, call->file) != 0)
                return FRAMEWORK;
        return OWN;
    }
    if (strstr(call->file, "/site-packages/") || strstr(call->file, "/dist-packages/"))
        return PACKAGE;
    return strstr(call->file, "/lib/python3") ? FRAMEWORK : OWN;
}

static enum ownership native_ownership(const struct tp_call *call)
{
    static const char *const libraries[] = {"libcu",     "libnv",  "libnccl",   "libtpagent",
                                            "libc.so",   "ld-",    "libstdc++", "libpthread",
                                            "libpython", "python", NULL};
    static const char *const functions[] = {"cudaLaunch",
                                            "cudaGraphLaunch",
                                            "__cuda",
                                            "__device_stub",
                                            "__wrapper__device_stub",
                                            "libcudart_static",
                                            "cudaError ",
                                            "_start",
                                            NULL};
    if (!call->function[0] || tp_starts_with_any(tp_base_name(call->file), libraries) ||
        tp_starts_with_any(call->function, functions))
        return FRAMEWORK;
    static const char *const steps[] = {"::apply(", "::reduce_grad(", "InputBuffer::add(", NULL};
    if (tp_starts_with(call->function, "torch::autograd::") && tp_contains_any(call->function, steps))
        return BACKWARD_STEP;
    return strstr(call->file, "-packages/") || strstr(call->file, "libtorch") ? PACKAGE : OWN;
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
static bool is_claimed(const char *path)
{
    bool claimed = false;
    for (size_t i = 0; i < own_files.count && !claimed; i++) {
        const char *glob = own_files.globs[i] + (tp_starts_with(own_files.globs[i], "./") ? 2 : 0);
        const char *before = glob[0] == '/' ? "" : "*/";
        char *file = tp_sprintf("%s%s", before, glob);
        char *folder = tp_sprintf("%s%s*", file, tp_ends_with(glob, "/") ? "" : "/");
        claimed = tp_glob_match(glob, path) || tp_glob_match(file, path) || tp_glob_match(folder, path);
        free(folder);
        free(file);
    }
    return claimed;
}

static enum ownership ownership_of(const struct tp_call *call)
{
    if (own_files.count && is_claimed(call->file))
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
    char *function = whole_path ? tp_strdup(signature) : tp_function_name(signature);
    static const char generated[] = "torch::autograd::generated::";
    bool is_step = tp_starts_with(function, generated) && tp_ends_with(function, "::apply");
    const char *step = is_step ? function + strlen(generated) : NULL;
    char *text = step ? tp_sprintf("%.*s in the backward pass", (int)strcspn(step, ":"), step)
                      : tp_sprintf("%s in %s", function, file[0] ? file : "?");
    free(function);
    return text;
}

char *tp_range_text(const struct tp_call *range)
{
    char *text = tp_strdup(range ? range->function : "(no range)");
    for (range = range ? range->caller : NULL; range; range = range->caller) {
        char *longer = tp_sprintf("%s > %s", range->function, text);
        free(text);
        text = longer;
    }
    return text;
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

static void write_frame(struct tp_buffer *out, const struct tp_call *call)
{
    if (call->line) {
        tp_buffer_printf(out, "%s (%s:%u)", call->function, tp_base_name(call->file), call->line);
        return;
    }
    char *text = tp_call_text(call, false);
    tp_buffer_text(out, text);
    free(text);
}

void tp_write_place(struct tp_buffer *out, const char *before, const struct tp_call *stack, size_t frames)
{
    const struct tp_call *own = tp_user_call(stack);
    for (const struct tp_call *call = own; call && frames; call = call->caller) {
        if (call != own && !tp_is_user_call(call))
            continue;
        tp_buffer_text(out, call == own ? before : ", from ");
        write_frame(out, call);
        frames--;
    }
}

char *tp_place_text(const struct tp_call *stack, size_t frames)
{
    struct tp_buffer text = {0};
    tp_write_place(&text, "", stack, frames);
    return tp_buffer_take(&text);
}

bool tp_is_asynchronous_call(const char *name)
{
    return name && (strstr(name, "Async") || strstr(name, "Memset"));
}
