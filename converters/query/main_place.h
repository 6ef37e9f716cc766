// Where most of the time of many stacks is. Results point into those stacks.
#pragma once

#include "converters/profile/table.h"

struct tp_stack_time {
    const struct tp_call *stack;
    double ns;
};

// Declare it TP_FREED. A stack may be NULL.
typedef TP_ARRAY(struct tp_stack_time) tp_stack_times;

// The innermost function that has over that share of the time, counting what it calls: its line with the most
// time, and all the function's time. Failing that, the function with the most time. Zeroed without stacks.
struct tp_stack_time tp_main_function(const tp_stack_times *stacks, double share);
// The stack to show for all of them: the line of the first, and below it a library's function only if that
// has most of the time.
const struct tp_call *tp_main_stack(const tp_stack_times *stacks);
// paths has the rows grouped by tp_user_path. Sets the other of each to the library's function that has most
// of its time, if one does.
void tp_note_libraries(struct tp_table *paths, const struct tp_table *rows, struct tp_names *names);

// As tp_table_group, for rows by falling time. Each group keeps the key of its first row, with its main
// stacks.
struct tp_table tp_join_rows(const struct tp_table *table, struct tp_names *names, tp_grouping *group_of);
