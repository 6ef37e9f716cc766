// Modules: their events, their dictionary entries and the blobs of their files.
#pragma once

#include "agent/writer/definitions.h"

void tp_modules_load(struct tp_message *message);
void tp_modules_unload(const struct tp_message *message);
void tp_modules_write(const struct tp_definition *definition);
