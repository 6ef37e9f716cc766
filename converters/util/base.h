// What nearly every file of the converters uses: memory, containers, text, messages and the C library's
// basics. Each header gives it to its users, but for the few that it is made of.
#pragma once

#include "common/clock.h"
#include "converters/util/map.h"
#include "converters/util/temporary.h"
#include "converters/util/text.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
