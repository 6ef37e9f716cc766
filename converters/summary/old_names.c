#include "converters/summary/old_names.h"

#include "common/kernel_names.h"
#include "converters/profile/constants.h"
#include "converters/profile/fact_names.h"

char *tp_renew_text(char *text)
{
    if (strstr(text, "[abi:"))
        tp_drop_abi_tags(text);
    return text;
}

struct tp_fact tp_renew_fact(struct tp_names *names, struct tp_fact fact)
{
    // Large raw arguments were in hex.
    if (fact.name[0] == '#' && tp_starts_with(fact.value, "0x")) {
        TP_FREED char *decimal = tp_sprintf("%" PRIu64, (uint64_t)strtoull(fact.value, NULL, 16));
        fact.value = tp_names_text(names, decimal);
    }
    if (tp_starts_with(fact.name, TP_FACT_CONSTEXPR_PREFIX))
        fact.value = tp_names_constant(names, fact.value, false);
    return fact;
}

const struct tp_facts *tp_renew_lines(struct tp_names *names, const struct tp_facts *stored)
{
    if (!stored)
        return NULL;
    TP_FREED struct tp_fact *lines = tp_memdup(stored->items, stored->count * sizeof *lines);
    for (size_t i = 0; i < stored->count; i++)
        lines[i].value = tp_names_source(names, lines[i].value);
    return tp_names_facts(names, lines, stored->count);
}
