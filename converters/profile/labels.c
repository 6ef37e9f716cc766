#include "converters/profile/summary.h"

#include "common/label_list.h"

// Names are interned, so equal keys have one address.
static const struct tp_facts *with_label(struct tp_names *names, const struct tp_facts *labels,
                                         struct tp_fact label)
{
    TP_FREED TP_ARRAY(struct tp_fact) pairs = {0};
    for (size_t i = 0; labels && i < labels->count; i++)
        if (labels->items[i].name != label.name)
            TP_PUSH(pairs, labels->items[i]);
    TP_PUSH(pairs, label);
    return tp_names_facts(names, pairs.items, pairs.count);
}

const char *tp_labels_parse(struct tp_names *names, const char *text, const struct tp_facts **labels)
{
    TP_FREED char *copy = tp_strdup(text);
    char *rest = copy;
    struct tp_label label = {0};
    while (tp_next_label(&rest, &label) && !label.fault)
        *labels =
            with_label(names, *labels,
                       (struct tp_fact){tp_names_text(names, label.key), tp_names_text(names, label.value)});
    return label.fault;
}

static void append_label(struct tp_process_summary *process, struct tp_fact label)
{
    Tpagent__Header *header = process->header;
    Tpagent__Pair **pairs = tp_arena_alloc(&process->memory, (header->n_labels + 1) * sizeof(void *));
    for (size_t i = 0; i < header->n_labels; i++)
        pairs[i] = header->labels[i];
    Tpagent__Pair *pair = pairs[header->n_labels++] =
        tp_arena_message(&process->memory, &tpagent__pair__descriptor);
    pair->key = (char *)label.name;
    pair->value = (char *)label.value;
    header->labels = pairs;
}

void tp_summary_relabel(struct tp_summary *summary, const struct tp_facts *labels)
{
    for (size_t i = 0; labels && i < labels->count; i++) {
        TP_EACH(process, summary->processes)
            append_label(*process, labels->items[i]);
        TP_EACH(failure, summary->failures)
            failure->labels = with_label(summary->names, failure->labels, labels->items[i]);
    }
    tp_summary_settle(summary);
}
