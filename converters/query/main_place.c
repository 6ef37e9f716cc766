#include "converters/query/main_place.h"

#include "converters/knowledge/places.h"

struct function {
    double ns;
    struct tp_stack_time top_line;
    // The last stack that has it, plus 1, so that a recursion counts once.
    size_t last_stack;
};

// Many methods of a file have one name, such as forward, and differ in the line that calls them.
static struct function *function_of(struct tp_map *functions, const struct tp_call *call)
{
    const struct tp_call *caller = call->caller ? call->caller : &(const struct tp_call){0};
    const uintptr_t key[] = {(uintptr_t)call->function, (uintptr_t)call->file, (uintptr_t)caller->file,
                             caller->line};
    return tp_map_value(functions, key, sizeof key, sizeof(struct function));
}

static bool is_worth_naming(const struct tp_call *call, const struct tp_call *line)
{
    return call == line || tp_is_user_call(call) || (call->line && !tp_is_plumbing(call));
}

static void add_stack(struct tp_map *functions, struct tp_map *lines, struct tp_stack_time part,
                      size_t number)
{
    const struct tp_call *line = tp_user_call(part.stack);
    for (const struct tp_call *call = part.stack; call; call = call->caller) {
        struct function *function = is_worth_naming(call, line) ? function_of(functions, call) : NULL;
        if (!function || function->last_stack == number)
            continue;
        function->last_stack = number;
        function->ns += part.ns;
        double *line_ns = tp_map_value(lines, (const void *)&call, sizeof(void *), sizeof *line_ns);
        *line_ns += part.ns;
        if (!function->top_line.stack || *line_ns > function->top_line.ns)
            function->top_line = (struct tp_stack_time){call, *line_ns};
    }
}

// Whether any line of the outer frame's function leads to the inner frame.
static bool is_within(const struct tp_call *inner, const struct tp_call *outer)
{
    if (inner->depth <= outer->depth)
        return false;
    while (inner && (inner->function != outer->function || inner->file != outer->file))
        inner = inner->caller;
    return inner != NULL;
}

struct tp_stack_time tp_main_function(const tp_stack_times *stacks, double share)
{
    TP_SCOPED(tp_map) functions = {0}, lines = {0};
    double total_ns = 0;
    for (size_t i = 0; i < stacks->count; i++) {
        add_stack(&functions, &lines, stacks->items[i], i + 1);
        total_ns += stacks->items[i].ns;
    }
    TP_FREED tp_stack_times found = {0};
    TP_EACH(entry, functions.entries) {
        const struct function *function = entry->value;
        TP_PUSH(found, (struct tp_stack_time){function->top_line.stack, function->ns});
    }
    // Callers come before what they call, and the larger before the smaller.
    TP_SORT_BY(function, found, function->stack->depth);
    TP_SORT_BY(function, found, -function->ns);
    struct tp_stack_time main = found.count ? found.items[0] : (struct tp_stack_time){0};
    TP_EACH(function, found)
        if (function->ns > share * total_ns && is_within(function->stack, main.stack))
            main = *function;
    return main;
}

const struct tp_call *tp_main_stack(const tp_stack_times *stacks)
{
    const struct tp_call *first = stacks->count ? stacks->items[0].stack : NULL;
    if (!first || stacks->count == 1)
        return first;
    const struct tp_call *line = tp_user_call(first), *main = tp_main_function(stacks, 0.5).stack;
    const struct tp_call *main_line = tp_user_call(main);
    bool is_same = main_line->function == line->function && main_line->file == line->file;
    // Among a framework's many small functions, one that calls most of them says more than the largest.
    return is_same || (tp_is_in_framework(first) && tp_is_in_framework(main)) ? main : line;
}

void tp_note_libraries(struct tp_table *paths, const struct tp_table *rows, struct tp_names *names)
{
    TP_SCOPED(tp_map) by_path = {0};
    TP_EACH(row, rows->rows) {
        const struct tp_call *path = tp_user_path(names, row->key.stack);
        tp_stack_times *stacks = tp_map_value(&by_path, (const void *)&path, sizeof(void *), sizeof *stacks);
        TP_PUSH(*stacks, (struct tp_stack_time){row->key.stack, row->sum.ns});
    }
    TP_EACH(row, paths->rows) {
        const tp_stack_times *stacks = tp_map_get(&by_path, (const void *)&row->key.stack, sizeof(void *));
        row->key.other = stacks ? tp_place_of(tp_main_stack(stacks)).library : NULL;
    }
    TP_EACH(entry, by_path.entries)
        free(((tp_stack_times *)entry->value)->items);
}

struct group {
    struct tp_key key;
    tp_stack_times stacks;
    tp_stack_times others;
};

struct tp_table tp_join_rows(const struct tp_table *table, struct tp_names *names, tp_grouping *group_of)
{
    TP_SCOPED(tp_map) groups = {0};
    TP_FREED TP_ARRAY(struct group *) group_of_row = {0};
    TP_EACH(row, table->rows) {
        struct tp_key key = group_of(names, row);
        struct group *group = tp_map_value(&groups, &key, sizeof key, sizeof *group);
        group->key = group->stacks.count ? group->key : row->key;
        TP_PUSH(group->stacks, (struct tp_stack_time){row->key.stack, row->sum.ns});
        TP_PUSH(group->others, (struct tp_stack_time){row->key.other, row->sum.ns});
        TP_PUSH(group_of_row, group);
    }
    TP_EACH(entry, groups.entries) {
        struct group *group = entry->value;
        group->key.stack = tp_main_stack(&group->stacks);
        group->key.other = tp_main_stack(&group->others);
        free(group->stacks.items);
        free(group->others.items);
    }
    struct tp_table joined = {.steps = table->steps};
    for (size_t i = 0; i < group_of_row.count; i++)
        tp_table_add(&joined, &group_of_row.items[i]->key, &table->rows.items[i]);
    return joined;
}
