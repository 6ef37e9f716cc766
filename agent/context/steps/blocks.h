// The context manager that tpagent.step() gives under the agent. It marks its extent, unless it lies within
// another of its marker, in the same thread or asyncio task.
#pragma once

#include "agent/context/python/hooks.h"

// A handler for a function whose arguments, if it has any, are the kind, the samples and the tokens. Its
// context is a Tpagent__StepMarker, as a number.
PyObject *tp_make_step_block(const struct tp_py_call *call, const void *marker);
