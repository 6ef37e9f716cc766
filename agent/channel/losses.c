#include "agent/channel/losses.h"

struct tp_losses tp_losses;
