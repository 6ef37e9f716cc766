#pragma once

#include "converters/util/median.h"
