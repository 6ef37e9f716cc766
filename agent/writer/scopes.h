// Operators, modules and the like, and the periods in which they were followed.
#pragma once

#include "agent/writer/definitions.h"

// Reads a TP_MESSAGE_SCOPE.
void tp_scopes_read(const struct tp_message *message);
// Adds the entry to the frame. Its links have their ids.
void tp_scopes_write(const struct tp_definition *definition);

void tp_operator_changes_read(const struct tp_message *message);
// A segment begins with the change in force.
void tp_operator_changes_add_current(void);
