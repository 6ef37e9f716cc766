// The writer thread. It turns records and messages into frames, and alone touches the trace folder.
// Everything else under agent/writer/ runs on this thread only.
#pragma once

#include "agent/core/base.h"

// False after an error message.
bool tp_writer_start(void);
