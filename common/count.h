// Macros over arrays and numbers. TP_MIN and TP_MAX evaluate an argument twice.
#pragma once

#define TP_COUNT(array) (sizeof(array) / sizeof(__typeof__(*(array))))
#define TP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TP_MAX(a, b) ((a) > (b) ? (a) : (b))
