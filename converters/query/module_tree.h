// A profile's time by module, as a tree in which equal layers are one node. One thread at a time.
#pragma once

#include "converters/query/operator_profile.h"

struct tp_module_node {
    // Within its parent, and from the root: "mlp" and "layers.*.mlp". Where some layers differ from the
    // others, "layers.[0-2,4-7]". A root has its class, and work without a module a name in parentheses.
    // Both are temporary text.
    const char *name;
    const char *path;
    // "" if it is unknown.
    const char *class_name;
    // How many siblings it stands for. 0 if the recording does not tell them apart.
    size_t layers;
    // With that of its children.
    struct tp_measures sum;
    // By falling time.
    TP_ARRAY(struct tp_module_node) children;
};

// The result has no name. Its children are the roots.
struct tp_module_node tp_module_tree(const struct tp_operator_profile *profile);
void tp_module_tree_release(struct tp_module_node *tree);
