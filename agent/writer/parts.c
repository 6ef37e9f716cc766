// Rare messages that refer to nothing in the dictionary, and so come packed by their senders.
#include "agent/writer/events.h"

#include "agent/core/losses.h"
#include "agent/writer/batch.h"

void tp_write_line_window(const uint8_t *packed, size_t size)
{
    Tpagent__LineWindow *window = tpagent__line_window__unpack(NULL, size, packed);
    if (window)
        TP_BATCH_ADD(line_windows, window);
    tp_add_relaxed(&tp_lost.contexts, !window);
    tpagent__line_window__free_unpacked(window, NULL);
}

void tp_write_launch_inputs(const uint8_t *packed, size_t size)
{
    Tpagent__LaunchInputs *inputs = tpagent__launch_inputs__unpack(NULL, size, packed);
    if (inputs)
        TP_BATCH_ADD(launch_inputs, inputs);
    tp_add_relaxed(&tp_lost.contexts, !inputs);
    tpagent__launch_inputs__free_unpacked(inputs, NULL);
}
