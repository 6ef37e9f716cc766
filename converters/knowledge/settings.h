// What each setting can do to a program's speed. docs/settings.md lists them. Callable from any thread.
#pragma once

#include "converters/knowledge/kinds.h"
#include "converters/profile/key.h"

// A set of the parts of a step's time.
#define TP_PART_CAUSE(cause) (UINT64_C(1) << (cause))
#define TP_PART_KIND(kind) (UINT64_C(1) << (32 + (kind)))
#define TP_PART_ENTRY(entry) (UINT64_C(1) << (48 + (entry)))

enum tp_slow_values {
    // Nothing tells which of two values is the slower.
    TP_SLOW_UNKNOWN,
    // Any that is not unset, 0, false, off or no.
    TP_SLOW_WHEN_ON,
    // The rule's value, in any letter case.
    TP_SLOW_AT_VALUE,
    // A count of a few, against one of twice as many or more.
    TP_SLOW_WHEN_FEW,
};

// A setting has a rule for each way in which it can slow a program.
struct tp_setting_rule {
    const char *name;
    enum tp_slow_values slow;
    const char *value;
    // What it can make longer.
    uint64_t parts;
    // A clause, and a sentence. A rule with TP_SLOW_UNKNOWN has neither.
    const char *effect;
    const char *remedy;
    // It is worth naming without a baseline.
    bool is_costly;
    // If set, it explains nothing unless the slower steps make calls with this detail more often.
    const char *call;
};

// The most telling first.
extern const struct tp_setting_rule tp_setting_rules[];
extern const size_t tp_setting_rule_count;

bool tp_is_slow_value(const struct tp_setting_rule *rule, const char *value);
// Whether a run with the first value can be slower for it than one with the other.
bool tp_can_be_slower(const struct tp_setting_rule *rule, const char *value, const char *other);
// What an empty value is called.
const char *tp_unset_word(const char *name);
