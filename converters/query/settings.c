#include "converters/query/settings.h"

static const char *value_in(const struct tp_process_summary *process, const char *name)
{
    if (!tp_process_activity(process).runs)
        return NULL;
    const char *version = strcmp(name, "driver") == 0   ? process->header->driver_version
                          : strcmp(name, "python") == 0 ? process->header->python_version
                                                        : "";
    return version[0] ? version : tp_facts_get(process->settings, name);
}

struct tp_job_setting tp_job_setting(const struct tp_summary *summary, const struct tp_setting_rule *rule)
{
    struct tp_job_setting setting = {0};
    bool is_slow = false;
    TP_EACH(process, summary->processes) {
        const char *value = value_in(*process, rule->name);
        if (!value)
            continue;
        if (!setting.value || (!is_slow && tp_is_slow_value(rule, value))) {
            setting.value = value;
            setting.processes = 0;
            is_slow = tp_is_slow_value(rule, value);
        }
        setting.processes += strcmp(value, setting.value) == 0;
        setting.observers++;
    }
    if (!is_slow && setting.processes < setting.observers)
        setting.value = NULL;
    return setting;
}
