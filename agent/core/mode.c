#include "agent/core/mode.h"

_Atomic uint32_t tp_current_mode;
_Atomic uint64_t tp_current_window;

void tp_mode_set(enum tp_mode mode)
{
    atomic_store(&tp_current_mode, (tp_load_relaxed(&tp_current_mode) | 7) + 1 + mode);
}

void tp_window_set(struct tp_budget_window window)
{
    uint64_t packed;
    memcpy(&packed, &window, sizeof packed);
    tp_store_relaxed(&tp_current_window, packed);
}
