// Turns the arguments of a launch record into a dictionary entry.
#pragma once

#include "agent/writer/definitions.h"

void tp_arguments_write(const struct tp_definition *definition);
