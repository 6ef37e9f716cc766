// A profile's time by module, as a tree in which equal layers are one node. One thread at a time.
#pragma once

#include "converters/query/operator_profile.h"

struct tp_module {
    // Within its parent, and from the root: "mlp" and "layers.*.mlp". Where some layers differ from the
    // others, "layers.[0-2,4-7]". A root has its class, or its name beside another of that class. Work
    // without a module has a name in parentheses.
    const char *name;
    const char *path;
    // The name with "*" for all numbers.
    const char *pattern;
    // NULL for one that was never called, and "" if it is unknown.
    const char *class_name;
    // How many siblings it stands for. 0 if the recording does not tell them apart.
    size_t layers;
    // With its children, and without them.
    struct tp_measures sum;
    double own_ns;
    // How many come before it by falling time. Its parent is one of them.
    size_t place;
    struct tp_module *parent;
    // By falling time.
    TP_ARRAY(struct tp_module *) children;
};

struct tp_module_tree {
    struct tp_names *names;
    // It has no name. Its children are the roots.
    struct tp_module *top;
    // All below it, by place.
    TP_ARRAY(struct tp_module *) nodes;
    // Owns the modules, by a root's name and a path.
    struct tp_map modules;
    // Whether each class of a root has several instances.
    struct tp_map classes;
};

struct tp_module_tree tp_module_tree(const struct tp_operator_profile *profile);
void tp_module_tree_release(struct tp_module_tree *tree);
