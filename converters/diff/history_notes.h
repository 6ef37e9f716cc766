// What a history adds to the verdict on its last run.
#pragma once

#include "converters/findings/phrase.h"
#include "converters/history/levels.h"

// The tries that are judged together, since when a run that fails has been slower, and how to accept that.
struct tp_phrases tp_history_notes(const struct tp_workload *workload, const struct tp_judgement *judgements,
                                   double threshold, const char *folder);
