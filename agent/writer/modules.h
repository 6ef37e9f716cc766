// Loads and unloads of modules.
#pragma once

#include "agent/writer/definitions.h"

void tp_modules_load(struct tp_message *message);
void tp_modules_unload(const struct tp_message *message);
void tp_modules_fill_totals(Tpagent__Totals *totals);
