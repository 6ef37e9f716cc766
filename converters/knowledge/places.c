#include "converters/knowledge/places.h"

#include "converters/knowledge/frames.h"
#include "converters/knowledge/ways_in.h"
#include "converters/knowledge/wrappers.h"

#define TORCH_FILES "/torch/"

const struct tp_call *tp_own_call(const struct tp_call *stack)
{
    for (const struct tp_call *callee = NULL; stack && !tp_is_own_line(stack, callee); stack = stack->caller)
        callee = stack;
    return stack;
}

// Here and below, the search goes outwards from call and stops before end.
static const struct tp_call *package_line(const struct tp_call *call, const struct tp_call *end)
{
    while (call != end && !tp_is_package_line(call))
        call = call->caller;
    return call != end ? call : NULL;
}

// For a module's frame, that of a module around it which is written in the same file. Otherwise NULL.
static const struct tp_call *outer_module(const struct tp_call *module, const struct tp_call *end)
{
    if (strcmp(module->function, TP_MODULE_METHOD) != 0)
        return NULL;
    for (const struct tp_call *call = module->caller; call != end; call = call->caller)
        if (call->file == module->file && call->function == module->function && tp_is_package_line(call))
            return call;
    return NULL;
}

// A file whose modules call each other defines a model. Its line says which layer runs, where the innermost
// one is the same for every product in the model.
static const struct tp_call *library_line(const struct tp_call *stack, const struct tp_call *end)
{
    for (const struct tp_call *call = stack; call != end; call = call->caller)
        if (outer_module(call, end) && tp_is_package_line(call))
            return call;
    return package_line(stack, end);
}

// Outside a model, one of the same name is a subclass's method or the like, and would say nothing more.
static const struct tp_call *library_caller(const struct tp_call *line, const struct tp_call *end)
{
    const struct tp_call *call = outer_module(line, end);
    if (call)
        return call;
    call = line;
    while (call && call->function == line->function)
        call = package_line(call->caller, end);
    return call;
}

// PyTorch's innermost function says most, as in _try_get_data. Of others it is the one that was called.
static const struct tp_call *framework_function(const struct tp_call *stack, const struct tp_call *end)
{
    const struct tp_call *called = NULL, *callee = NULL;
    for (const struct tp_call *call = stack; call != end; callee = call, call = call->caller) {
        if (!call->line || tp_is_plumbing(call) || tp_stands_in_for_forward(call, callee))
            continue;
        if (strstr(call->file, TORCH_FILES))
            return call;
        called = call;
    }
    return called;
}

// Of a native stack, or of a Python stack that is all plumbing: the innermost frame of the highest rank.
static const struct tp_call *ranked_call(const struct tp_call *stack)
{
    const struct tp_call *best = stack;
    enum tp_owner best_owner = TP_OWNER_FRAMEWORK;
    for (const struct tp_call *call = stack; call && best_owner != TP_OWNER_USER; call = call->caller) {
        enum tp_owner owner = tp_owner_of(call);
        if (owner > best_owner) {
            best = call;
            best_owner = owner;
        }
    }
    return best;
}

// Code without a file has no line that anybody could open.
static const struct tp_call *last_resort(const struct tp_call *stack)
{
    const struct tp_call *line = stack && stack->line ? framework_function(stack, NULL) : NULL;
    line = line ? line : ranked_call(stack);
    for (const struct tp_call *call = line; call; call = call->caller)
        if (call->file[0] != '<')
            return call;
    return line;
}

static const struct tp_call *line_of(const struct tp_call *stack, const struct tp_call *own, bool is_way_in)
{
    const struct tp_call *line = !own || is_way_in ? library_line(stack, own) : NULL;
    return line ? line : own ? own : last_resort(stack);
}

static struct tp_place place_of(const struct tp_call *stack, const struct tp_call *own, enum tp_way_in way_in)
{
    struct tp_place place = {.line = line_of(stack, own, way_in != TP_NO_WAY_IN)};
    if (!place.line)
        return place;
    place.library = place.line == own ? library_line(stack, own) : package_line(stack, place.line);
    if (place.line == own)
        place.from = tp_own_call(own->caller);
    else
        place.from = way_in == TP_ONE_WAY_IN ? own : library_caller(place.line, own);
    return place;
}

struct tp_place tp_stored_place_of(const struct tp_call *stack)
{
    return place_of(stack, tp_own_call(stack), TP_NO_WAY_IN);
}

struct tp_place tp_place_of(const struct tp_call *stack)
{
    const struct tp_call *own = tp_own_call(stack);
    struct tp_place place = place_of(stack, own, tp_way_in_of(own));
    if (place.line && !place.library)
        place.library = framework_function(stack, place.line);
    return place;
}

const struct tp_call *tp_user_call(const struct tp_call *stack)
{
    const struct tp_call *own = tp_own_call(stack);
    return line_of(stack, own, own != stack && tp_way_in_of(own) != TP_NO_WAY_IN);
}

bool tp_is_in_framework(const struct tp_call *stack)
{
    const struct tp_call *own = tp_own_call(stack);
    return own ? tp_way_in_of(own) != TP_NO_WAY_IN && package_line(stack, own)
               : package_line(stack, NULL) != NULL;
}

bool tp_is_one_line(const struct tp_call *a, const struct tp_call *b)
{
    return line_of(a, tp_own_call(a), true) == line_of(b, tp_own_call(b), true);
}

const struct tp_call *tp_model_call(const struct tp_call *stack)
{
    const struct tp_call *call = stack;
    for (const struct tp_call *callee = NULL;
         call && !tp_is_package_line(call) && !(call->line && tp_is_own_line(call, callee));
         call = call->caller)
        callee = call;
    return call ? call : stack;
}

// Which frames a path keeps, besides the user's own.
struct kept {
    const struct tp_call *frames[2];
    // Native frames of this rank or more.
    enum tp_owner least_native;
    bool package_lines;
};

static const struct tp_call *path_of(struct tp_names *names, const struct tp_call *call,
                                     const struct tp_call *callee, struct kept kept)
{
    for (; call; callee = call, call = call->caller) {
        enum tp_owner owner = tp_owner_of(call);
        if (owner == TP_OWNER_USER && tp_stands_in_for_forward(call, callee))
            continue;
        bool is_named = call == kept.frames[0] || call == kept.frames[1];
        if (!is_named && owner < (call->line ? TP_OWNER_USER : kept.least_native) &&
            !(kept.package_lines && tp_is_package_line(call)))
            continue;
        // A framework's frames around a callback say nothing of the callback.
        kept.package_lines &= owner != TP_OWNER_USER;
        struct tp_call copy = *call;
        copy.caller = path_of(names, call->caller, call, kept);
        return tp_names_call(names, copy);
    }
    return NULL;
}

const struct tp_call *tp_user_path(struct tp_names *names, const struct tp_call *stack)
{
    const struct tp_call *line = tp_user_call(stack), *own = tp_own_call(line);
    if (!line)
        return NULL;
    struct kept kept = {{line}, .least_native = tp_owner_of(line)};
    kept.frames[1] = line != own ? library_caller(line, own) : NULL;
    return path_of(names, line, NULL, kept);
}

const struct tp_call *tp_telling_frames(struct tp_names *names, const struct tp_call *stack)
{
    const struct tp_call *own = tp_own_call(stack), *line = line_of(stack, own, true);
    if (!line)
        return NULL;
    const struct tp_call *innermost = package_line(stack, own);
    const struct tp_call *function = framework_function(stack, innermost ? innermost : line);
    return path_of(names,
                   function    ? function
                   : innermost ? innermost
                               : line,
                   NULL, (struct kept){{function, line}, tp_owner_of(line), .package_lines = true});
}
