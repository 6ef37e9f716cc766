#include "agent/core/losses.h"

struct tp_lost tp_lost;
