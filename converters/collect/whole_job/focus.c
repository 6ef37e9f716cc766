#include "converters/collect/whole_job/focus.h"

void tp_add_spot(tp_spots *spots, struct tp_spot more)
{
    TP_EACH(spot, *spots) {
        if (spot->stack == more.stack) {
            spot->ns += more.ns;
            return;
        }
    }
    TP_PUSH(*spots, more);
}

bool tp_passes_through(const struct tp_call *stack, const struct tp_call *frame)
{
    while (stack && (stack->function != frame->function || stack->file != frame->file))
        stack = stack->caller;
    return stack != NULL;
}

double tp_time_within(const tp_spots *spots, const struct tp_call *frame)
{
    double ns = 0;
    TP_EACH(spot, *spots)
        ns += !frame || tp_passes_through(spot->stack, frame) ? spot->ns : 0;
    return ns;
}

const struct tp_call *tp_focus_of(const tp_spots *spots)
{
    // The time at each frame, and in each function as called from one place.
    TP_SCOPED(tp_map) lines = {0}, functions = {0};
    double half_ns = tp_time_within(spots, NULL) / 2, focus_ns = 0;
    const struct tp_call *focus = NULL;
    for (int has_sums = 0; has_sums < 2; has_sums++) {
        TP_EACH(spot, *spots) {
            for (const struct tp_call *call = spot->stack; call; call = call->caller) {
                const void *function[] = {call->caller, call->function, call->file};
                double *function_ns =
                    tp_map_value(&functions, (const void *)function, sizeof function, sizeof(double));
                double *line_ns = tp_map_value(&lines, (const void *)&call, sizeof(void *), sizeof(double));
                if (!has_sums) {
                    *function_ns += spot->ns;
                    *line_ns += spot->ns;
                } else if (*function_ns >= half_ns &&
                           (!focus || call->depth > focus->depth ||
                            (call->depth == focus->depth && *line_ns > focus_ns))) {
                    focus = call;
                    focus_ns = *line_ns;
                }
            }
        }
    }
    return focus;
}
