// Finds the Python functions that mark steps, and hooks them: TPAGENT_STEP's, tpagent.step()'s and the
// servers'.
//
// A function may be defined long after CUDA has started. So the search is repeated after each import, and for
// TPAGENT_STEP also when its name is assigned (from Python 3.12), at each new stack, and now and then. It
// imports nothing.
#pragma once

// Once, at the agent's start, if Python has been found.
void tp_step_search_start(void);
// From any thread, without the GIL. Python's main thread searches before long, if TPAGENT_STEP names a
// function.
void tp_step_search_soon(void);
