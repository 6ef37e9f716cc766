#include "agent/context/python/layout.h"

// From each version's internal headers, on 64-bit Linux with the GIL.
// clang-format off
static const struct tp_python_layout layouts[] = {
    {.minor = 10, .state_thread = 176, .state_frame = 24,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 96, .frame_state = 108, .frame_locals = 352,
     .code_file = 104, .code_name = 112, .code_first_line = 40, .code_line_table = 120,
     .frame_globals = 48, .frame_stack = 64, .code_argument_count = 16, .type_shared_keys = 872,
     .frame_generator = 88, .awaiting_state = -1, .awaited_slot = 1,
     .ascii_data = 48, .unicode_data = 72, .tuple_items = 24,
     .runtime_gil = 352, .interpreter_collecting = 816, .collecting_to_lists = 8},
    {.minor = 11, .state_thread = 152, .state_frame = 56, .has_cframe = true, .cframe_frame = 8,
     .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_owner = 69, .frame_locals = 72,
     .code_file = 112, .code_name = 120, .code_first_line = 72, .code_line_table = 136,
     .code_first_traceable = 168, .code_instructions = 184,
     .frame_globals = 8, .frame_stack = 64, .code_argument_count = 56, .type_shared_keys = 872,
     .generator_frame = 80, .generator_state = 75, .awaiting_state = -1, .awaited_slot = 1,
     .ascii_data = 48, .unicode_data = 72, .tuple_items = 24,
     .runtime_gil = 360, .interpreter_collecting = 848, .collecting_to_lists = 8},
    {.minor = 12, .state_thread = 136, .state_frame = 56, .has_cframe = true,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70, .frame_locals = 72,
     .code_file = 112, .code_name = 120, .code_first_line = 68, .code_line_table = 136,
     .code_version = 92, .code_first_traceable = 176, .code_instructions = 192,
     .frame_globals = 24, .frame_stack = 64, .code_argument_count = 52, .type_shared_keys = 880,
     .generator_frame = 72, .generator_state = 67, .awaiting_state = -1, .awaited_slot = 1,
     .ascii_data = 40, .unicode_data = 56, .tuple_items = 24,
     .interpreter_gil = 384, .interpreter_collecting = 312, .collecting_to_lists = 8},
    {.minor = 13, .state_thread = 152, .state_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70, .frame_locals = 72,
     .code_file = 112, .code_name = 120, .code_first_line = 68, .code_line_table = 136,
     .code_version = 92, .code_first_traceable = 184, .code_instructions = 200,
     .frame_globals = 24, .frame_stack = 64, .code_argument_count = 52, .type_shared_keys = 880,
     .generator_frame = 72, .generator_state = 67, .awaiting_state = -1, .awaited_slot = 1,
     .ascii_data = 40, .unicode_data = 56, .tuple_items = 24,
     .interpreter_gil = 16, .debug_collector = 80, .debug_collecting = 576, .collecting_to_lists = 8},
    {.minor = 14, .state_thread = 152, .state_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 74, .frame_locals = 80,
     .code_file = 112, .code_name = 120, .code_first_line = 68, .code_line_table = 136,
     .code_version = 92, .code_first_traceable = 192, .code_instructions = 208,
     .frame_globals = 24, .frame_stack = 64, .code_argument_count = 52, .type_shared_keys = 880,
     .generator_frame = 72, .generator_state = 67, .awaiting_state = -1, .awaited_slot = 1,
     .ascii_data = 40, .unicode_data = 56, .tuple_items = 32,
     .interpreter_gil = 16, .debug_collector = 88, .debug_collecting = 656, .collecting_to_lists = 8},
    {.minor = 15, .state_thread = 176, .state_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 74, .frame_locals = 80,
     .code_file = 112, .code_name = 120, .code_first_line = 68, .code_line_table = 136,
     .code_version = 92, .code_first_traceable = 192, .code_instructions = 208,
     .frame_globals = 24, .frame_stack = 64, .code_argument_count = 52, .type_shared_keys = 888,
     .generator_frame = 72, .generator_state = 67, .awaiting_state = 2, .awaited_slot = 2,
     .ascii_data = 40, .unicode_data = 56, .tuple_items = 32,
     .interpreter_gil = 16, .debug_collector = 88, .debug_collecting = 760, .collecting_to_lists = 16},
};
// clang-format on

const struct tp_python_layout *tp_python_layout_of(unsigned long minor)
{
    for (size_t i = 0; i < TP_COUNT(layouts); i++)
        if (layouts[i].minor == minor)
            return &layouts[i];
    return NULL;
}
