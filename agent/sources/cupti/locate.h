// Finds the CUPTI library.
#pragma once

// Returns dlopen's handle, or NULL after an error message. driver_major is the driver's CUDA version, or 0.
void *tp_cupti_open(int driver_major);
