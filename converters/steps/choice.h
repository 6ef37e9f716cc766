// Chooses the loop of a tree whose turns are the steps. One thread at a time.
#pragma once

#include "converters/steps/traits.h"

enum {
    // An optimizer that steps less than once in so many steps of another is no part of their round.
    TP_MOST_UPDATES = 16,
};

// What a step must hold, where the program has it.
enum tp_lead {
    TP_LEAD_NONE,
    TP_LEAD_MARKS,
    // The launches of an optimizer that has no marks.
    TP_LEAD_OPTIMIZER,
    // The calls of the function that the user named.
    TP_LEAD_FUNCTION,
};

// Something that runs a model beside the steps: a loop, or else a single call.
struct tp_neighbour {
    struct tp_loop *loop;
    struct tp_point_set points;
    // It lies in a loop around the steps, and not merely after them.
    bool takes_turns;
    // It is a loop of steps in its own right, before or after the main one, whether it runs a model or not.
    bool is_apart;
};

struct tp_choice {
    enum tp_lead lead;
    // NULL if the program has no steps.
    struct tp_loop *loop;
    TP_ARRAY(struct tp_neighbour) neighbours;
};

// preparations are the times at which the program loaded, autotuned or captured.
struct tp_choice tp_choose_loop(struct tp_loop_tree *tree, const struct tp_periods *preparations);
void tp_choice_release(struct tp_choice *choice);
