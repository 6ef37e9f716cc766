// What the field calls its kinds of step, and the servers whose steps the agent marks.
#pragma once

#include "converters/profile/key.h"

// For a loop of which nothing more is known.
#define TP_KIND_STEP "step"
// For such a loop beside the main one, and for one that runs a model before any training.
#define TP_KIND_OTHER "other"
#define TP_KIND_INFERENCE "inference"
#define TP_KIND_TRAIN "train"
#define TP_KIND_EVALUATE "evaluate"
#define TP_KIND_PREFILL "prefill"
#define TP_KIND_DECODE "decode"
#define TP_KIND_MIXED "mixed"

// Whether it is one of the last three, which make up a server's one loop.
bool tp_is_serving_kind(const char *name);
bool tp_kinds_share_a_loop(const char *a, const char *b);
// Whether a, and not b, is the main loop, given the time of their steps: training is, or else the longer.
bool tp_kind_leads(const char *a, double a_ns, const char *b, double b_ns);
// The part of a job that a kind beside the main loop belongs to, by its name.
enum tp_part tp_part_of_kind(const char *name);
// For a StepMarker.
const char *tp_framework_name(uint64_t marker);
