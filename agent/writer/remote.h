// The agent's side of `tpagent ctl`. See proto/control.h.
#pragma once

#include "agent/core/base.h"

// A request that is already there was meant for earlier processes.
void tp_remote_start(void);

// Carries out a new request, if there is one. It is then owed an answer, once the data so far is written.
bool tp_remote_obey(void);
void tp_remote_answer(uint64_t runs);
