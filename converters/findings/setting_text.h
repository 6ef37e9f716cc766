// Puts a setting's value into a phrase.
#pragma once

#include "converters/query/settings.h"

// "unset", "1" or "1 in 2 of 8 processes". The value must be known.
const char *tp_setting_phrase(const struct tp_setting_rule *rule, struct tp_job_setting setting);
// "NAME is A, and was B". Of two long lists, such as of flags, it has only the items that differ.
const char *tp_setting_change_phrase(const struct tp_setting_rule *rule, struct tp_job_setting before,
                                     struct tp_job_setting after);
