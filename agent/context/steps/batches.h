// Marks a server's batches, and when it runs out of work.
#pragma once

#include "agent/context/steps/servers.h"

// With the GIL.
void tp_server_function_hook(PyObject *callable, const struct tp_server_function *function);
// From any thread. Whether a server's engine has been imported, and has not begun to serve.
bool tp_server_is_starting(void);
