#include "converters/findings/setting_text.h"

#include "converters/findings/phrase.h"

enum {
    SHORT_VALUE = 48,
    SHOWN_ITEMS = 2,
};

const char *tp_setting_phrase(const struct tp_setting_rule *rule, struct tp_job_setting setting)
{
    const char *value = setting.value[0] ? tp_quoted(setting.value) : tp_unset_word(rule->name);
    return setting.processes == setting.observers
               ? value
               : tp_text("%s in %zu of %zu processes", value, setting.processes, setting.observers);
}

static const char *items_only_in(const char *list, const char *other)
{
    const char *separator = strchr(list, ' ') || strchr(other, ' ') || list[0] == '-' ? " " : ",";
    const char *others = tp_text("%s%s%s", separator, other, separator);
    struct tp_phrases items = {0};
    for (size_t length; *(list += strspn(list, separator)); list += length) {
        length = strcspn(list, separator);
        const char *item = tp_text("%.*s", (int)length, list);
        if (!strstr(others, tp_text("%s%s%s", separator, item, separator)))
            tp_add_phrase(&items, tp_quoted(item));
    }
    return items.count ? tp_first_few(&items, SHOWN_ITEMS) : "";
}

const char *tp_setting_change_phrase(const struct tp_setting_rule *rule, struct tp_job_setting before,
                                     struct tp_job_setting after)
{
    if (strlen(before.value) > SHORT_VALUE || strlen(after.value) > SHORT_VALUE) {
        const char *added = items_only_in(after.value, before.value);
        const char *removed = items_only_in(before.value, after.value);
        const char *change = tp_concat(added[0] ? tp_text("now has %s", added) : "", ", and ",
                                       removed[0] ? tp_text("no longer has %s", removed) : "");
        return tp_text("%s %s", tp_quoted(rule->name), change[0] ? change : "has another order");
    }
    return tp_text("%s is %s, and was %s", tp_quoted(rule->name), tp_setting_phrase(rule, after),
                   tp_setting_phrase(rule, before));
}
