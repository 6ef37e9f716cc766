// Finds the replay of a run inside a conditional graph node, which CUPTI 13.0 reports with no correlation id.
// Replays of one graph never overlap, so the replay's other work tells which one it is. Writer thread only.
#pragma once

#include "agent/core/channel/records.h"

void tp_body_runs_note_launch(const struct tp_launch_record *launch);
void tp_body_runs_note_work(const struct tp_gpu_event *event);

// True if the run is of this kind, and is now held until its replay's other work has arrived.
bool tp_body_runs_hold(const struct tp_gpu_event *run);
// Passes on the runs whose replay is known, with its correlation id, and without one those whose replay will
// never be known for certain. With `all`, none stays.
void tp_body_runs_release(bool all, void (*write)(const struct tp_gpu_event *run));
