// NCCL loads one profiler plugin. The agent takes that place, and loads the plugin that NCCL would have.
#pragma once

#include "agent/sources/nccl/interface.h"

// NCCL 2.32 also takes a list of two plugins. The agent can stand in for only one.
bool tp_site_lists_plugins(void);
// Names this library to NCCL. The variable that named the site's plugin is kept under another name.
void tp_nccl_take_plugin_place(void);

struct tp_site_plugin {
    // From dlopen, or NULL.
    void *library;
    // It was found as a profiler plugin. Otherwise it is the network plugin, which need not have one.
    bool is_named;
    // The site has turned plugins off.
    bool forbids_any;
};

// Any thread. The search is made once, when NCCL first asks.
const struct tp_site_plugin *tp_site_plugin(void);
// NULL if it does not have that version.
const struct tp_nccl_plugin *tp_site_plugin_table(int version);
