#include "common/glob.h"
