// Does the same to every source. See agent/sources/source.h.
#pragma once

#include "agent/sources/source.h"

bool tp_sources_start(void);
bool tp_sources_prepare(bool is_urgent);
bool tp_sources_set_level(Tpagent__State state);
uint64_t tp_sources_settle(uint64_t now_ns);
// Serves the mailbox's requests for a flush or a drain too.
void tp_sources_flush(bool is_due);
void tp_sources_stop(void);
