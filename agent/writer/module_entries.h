// A module's dictionary entry, and the blobs of its files.
#pragma once

#include "agent/writer/definitions.h"

// Without room, a Triton kernel's larger facts are left out. NULL after counting the loss.
struct tp_definition *tp_module_entry_new(struct tp_message *message, bool has_room);
// Its links must have their ids.
void tp_module_entry_write(const struct tp_definition *definition);
