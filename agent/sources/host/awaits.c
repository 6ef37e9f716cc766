#include "agent/sources/host/awaits.h"

#include <stdalign.h>

enum {
    // Covers a frame of 3.10 up to its state, and a later generator up to its frame's locals.
    COPIED_BYTES = 152,
    // In 3.10: where a generator has its frame, and a frame the number of its values.
    GENERATOR_FRAME_POINTER = 16,
    FRAME_STACK_DEPTH = 80,
    STEP_GENERATOR = 16,
};

bool tp_loop_is_idle(struct tp_code *const *codes, size_t depth)
{
    // With uvloop, the event loop has no frame of its own.
    return (depth > 1 && tp_code_is(codes[0], "select", "/selectors.py") &&
            tp_code_is(codes[1], "_run_once", "/asyncio/base_events.py")) ||
           (depth && tp_code_is(codes[0], "run", "/asyncio/runners.py"));
}

static const void *stack_end(const char *address, const tp_py_frame *copy)
{
    const struct tp_python_layout *layout = &tp_py.layout;
    if (layout->minor == 10)
        return (const void *)((uintptr_t)tp_py_pointer_at(copy, layout->frame_stack) +
                              tp_py_u32_at(copy, FRAME_STACK_DEPTH) * sizeof(void *));
    if (layout->minor < 14)
        return address + layout->frame_locals + tp_py_u32_at(copy, layout->frame_stack) * sizeof(void *);
    return tp_py_pointer_at(copy, layout->frame_stack);
}

// Adds the object's frame if it has one that is suspended. Returns what that awaits, or NULL.
static const void *add_frame(struct tp_awaits *awaits, const char *object)
{
    const struct tp_python_layout *layout = &tp_py.layout;
    const PyObject *type = tp_memory_pointer_at(object, sizeof(size_t));
    if (type && type == tp_py.async_generator_step_type) {
        object = tp_memory_pointer_at(object, STEP_GENERATOR);
        type = tp_memory_pointer_at(object, sizeof(size_t));
    }
    if (type != tp_py.PyCoro_Type && type != tp_py.PyAsyncGen_Type)
        return NULL;
    const char *start =
        layout->generator_frame ? object : tp_memory_pointer_at(object, GENERATOR_FRAME_POINTER);
    alignas(void *) int8_t bytes[COPIED_BYTES];
    size_t state = layout->generator_frame ? layout->generator_state : layout->frame_state;
    if (!tp_memory_read(bytes, start, sizeof bytes) || bytes[state] != layout->awaiting_state)
        return NULL;
    const char *address = start + layout->generator_frame;
    const tp_py_frame *copy = (const tp_py_frame *)(bytes + layout->generator_frame);
    awaits->frames[awaits->depth++] = (struct tp_seen_frame){
        address, NULL, tp_py_frame_code(copy), tp_py_instruction_offset(copy), .in_generator = true};
    return tp_py_untagged(
        tp_memory_pointer_at(stack_end(address, copy), -layout->awaited_slot * (ptrdiff_t)sizeof(void *)));
}

void tp_awaits_follow(const PyObject *reference, struct tp_awaits *awaits)
{
    awaits->depth = 0;
    const void *object = tp_memory_pointer_at(reference, TP_PY_WEAK_REFERENCE_OBJECT);
    while (object && awaits->depth < TP_MAX_AWAITS)
        object = add_frame(awaits, object);
}

bool tp_awaits_are_same(const struct tp_awaits *a, const struct tp_awaits *b)
{
    bool are_same = a->depth == b->depth;
    for (size_t i = 0; are_same && i < a->depth; i++)
        are_same = a->frames[i].address == b->frames[i].address && a->frames[i].code == b->frames[i].code &&
                   a->frames[i].offset == b->frames[i].offset;
    return are_same;
}
