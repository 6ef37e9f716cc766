#include "converters/collect/settings.h"

// Of the steps. The last sample of operators may stand for half of them, and must not decide alone.
#define STEADY_SHARE (2.0 / 3)

enum {
    MAX_SETTINGS = 256,
    // Further values of one setting only count against these.
    MAX_VALUES = 16,
    MAX_TEXT_BYTES = 1024,
    // So many place a change well enough.
    MOST_STEPS = 4096,
};

struct value {
    const char *text;
    double weight;
};

struct setting {
    const char *name;
    struct value values[MAX_VALUES];
    // NULL if it found no room.
    struct value *current;
    // As progress_at gives them: when it was first seen, and when it last changed.
    double first;
    double since;
};

struct tp_setting_collector {
    const struct tp_process *process;
    // The main loop's steady steps, or some of them, each with the number up to and including it.
    TP_ARRAY(struct steady_step {
        uint64_t middle_ns;
        double count;
    })
    steps;
    struct setting settings[MAX_SETTINGS];
    size_t count;
    struct tp_arena memory;
};

// The steady steps before that time, or without steps the time after warm-up.
static double progress_at(const struct tp_setting_collector *collector, uint64_t time_ns)
{
    const struct tp_process *process = collector->process;
    if (!collector->steps.count)
        return (double)(time_ns - TP_MIN(time_ns, process->steps.steady_from_ns));
    size_t at;
    TP_FIRST_WHERE(at, collector->steps.count, collector->steps.items[at].middle_ns > time_ns);
    return at ? collector->steps.items[at - 1].count : 0;
}

static void advance(struct setting *setting, double now)
{
    now = fmax(now, setting->since);
    if (setting->current)
        setting->current->weight += now - setting->since;
    setting->since = now;
}

static void set(struct tp_setting_collector *collector, uint64_t time_ns, const char *name, const char *text)
{
    struct setting *setting = collector->settings, *end = setting + collector->count;
    while (setting < end && strcmp(setting->name, name) != 0)
        setting++;
    if (setting == collector->settings + MAX_SETTINGS || strlen(name) + strlen(text) > 2 * MAX_TEXT_BYTES)
        return;
    double now = progress_at(collector, time_ns);
    if (setting == end) {
        *setting =
            (struct setting){.name = tp_arena_strdup(&collector->memory, name), .first = now, .since = now};
        collector->count++;
    }
    advance(setting, now);
    setting->current = NULL;
    for (struct value *value = setting->values; !setting->current && value < setting->values + MAX_VALUES;
         value++) {
        value->text = value->text ? value->text : tp_arena_strdup(&collector->memory, text);
        setting->current = strcmp(value->text, text) == 0 ? value : NULL;
    }
}

struct tp_setting_collector *tp_setting_collector_new(const struct tp_process *process,
                                                      const struct tp_selection *selection)
{
    struct tp_setting_collector *collector = tp_alloc(1, sizeof *collector);
    collector->process = process;
    double count = 0;
    size_t seen = 0;
    TP_EACH(step, process->steps.list) {
        if (step->warm_up || tp_step_is_beside(&process->steps, step) ||
            !tp_selects_period(selection, process, step->start_ns, step->end_ns))
            continue;
        count += step->weight;
        if (seen++ % (process->steps.list.count / MOST_STEPS + 1) == 0)
            TP_PUSH(collector->steps, (struct steady_step){step->start_ns / 2 + step->end_ns / 2, count});
    }
    // Every release has looked for these two, and put them in the header if they were set.
    static const char *const in_header[] = {"CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING"};
    const Tpagent__Header *header = process->header;
    for (size_t i = 0; i < TP_COUNT(in_header); i++) {
        const char *value = tp_pair_value(header->environment, header->n_environment, in_header[i]);
        set(collector, header->start_ns, in_header[i], value ? value : "");
    }
    return collector;
}

void tp_setting_collector_frame(struct tp_setting_collector *collector, const Tpagent__Frame *frame)
{
    TP_EACH_OF(setting, frame, settings)
        set(collector, setting->time_ns, setting->name, setting->value);
}

const struct tp_facts *tp_setting_collector_finish(struct tp_setting_collector *collector,
                                                   struct tp_names *names)
{
    TP_FREED TP_ARRAY(struct tp_fact) facts = {0};
    TP_EACH_IN(setting, collector->settings, collector->count) {
        advance(setting, progress_at(collector, collector->process->last_frame_ns));
        TP_EACH_IN(value, setting->values, MAX_VALUES)
            if (value->weight > STEADY_SHARE * (setting->since - setting->first))
                TP_PUSH(facts, (struct tp_fact){tp_names_text(names, setting->name),
                                                tp_names_text(names, value->text)});
    }
    TP_SORT_BY(fact, facts, 0, fact->name);
    tp_arena_release(&collector->memory);
    free(collector->steps.items);
    free(collector);
    return tp_names_facts(names, facts.items, facts.count);
}
