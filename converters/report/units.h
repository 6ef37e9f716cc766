// Figures as people read them. Each result lives until the end of the expression that it is used in.
#pragma once

#include <stdint.h>

struct tp_figure {
    char text[40];
};

// Such as "12.3 us", with three significant digits.
struct tp_figure tp_duration_figure(double ns);
// The same, with a sign.
struct tp_figure tp_change_figure(double ns);
// Such as "1,234,567".
struct tp_figure tp_count_figure(uint64_t count);
struct tp_figure tp_bytes_figure(uint64_t bytes);
// Of part in whole, such as "12.5%".
struct tp_figure tp_share_figure(double part, double whole);
