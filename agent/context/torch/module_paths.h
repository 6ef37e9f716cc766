// The paths of nn.Modules. A module does not know its own, so whole trees are read with the GIL, and looked
// up later without it. No Python code runs for this: torch.compile may be watching, and would compile it.
#pragma once

#include "agent/context/torch/frames.h"
#include "agent/context/torch/model_names.h"

struct tp_module_path {
    char path[256];
    char class_name[96];
    char root_class[96];
    char root_name[TP_MODEL_NAME_BYTES];
};

// Reads the trees of those modules that are not known yet. It may take the GIL, so the caller must be where
// PyTorch itself could call into Python, and not inside a CUDA call.
void tp_module_paths_learn(const struct tp_model_frames *frames);

// From any thread. The module need not be alive. False for one that is not known, and for one whose work
// counts as its caller's: a wrapper, or a leaf that was made on the spot.
bool tp_module_path_of(const PyObject *module, struct tp_module_path *path);

// Makes each tree be read again at its root's next call, since programs replace and move modules.
void tp_module_paths_doubt(void);
