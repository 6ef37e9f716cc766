// What the launchers of parallel jobs tell their processes.
#pragma once

#include "common/words.h"

// The variables that hold the number of ranks.
#define TP_WORLD_SIZE_VARIABLES                                                                              \
    TP_WORDS("WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE")
