// The page of a history.
#pragma once

#include "converters/history/history.h"

// It shows paths relative to folder. threshold is a fraction. Prints the cause and returns false on failure.
bool tp_write_dashboard(const char *path, const struct tp_history *history, const char *folder,
                        double threshold);
