#include "agent/context/torch/readings.h"

#include "agent/context/torch/flags.h"
#include "agent/context/torch/modes.h"
#include "agent/core/program_settings.h"

#include <pthread.h>
#include <stdio.h>

enum {
    DISPATCH_MODE = TP_TORCH_FLAGS,
    FUNCTION_MODE,
    SETTINGS,
};

enum {
    // What slows operators counts from one in so many. The forward pass alone may have only one in twelve.
    NOTABLE_ONE_IN = 20,
    // So many hold all parts of most programs' steps.
    OPERATORS_OF_A_STEP = 1024,
    MAX_MODE_CLASSES = 16,
    CLASS_BYTES = 96,
};

struct reading {
    // In this sample: the operators that told the value, and those with one that is not the default.
    uint32_t known;
    uint32_t unusual;
    int unusual_value;
    // Each is 0 before the first, and then the value plus 1.
    int sent;
    int at_mark;
};

static struct {
    pthread_mutex_t lock;
    struct reading items[SETTINGS];
    uint32_t operators;
    uint64_t start_ns;
    bool has_whole_sample;
    // A mode's value is its place here. The first stands for none.
    char classes[MAX_MODE_CLASSES][CLASS_BYTES];
} readings = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const struct tp_torch_flag *describe(size_t setting)
{
    static const struct tp_torch_flag modes[] = {{.name = "torch.dispatch_mode", .slows_operators = true},
                                                 {.name = "torch.function_mode", .slows_operators = true}};
    return setting < TP_TORCH_FLAGS ? tp_torch_flag(setting) : &modes[setting - DISPATCH_MODE];
}

static void send(size_t setting, int value, uint64_t time_ns)
{
    const struct tp_torch_flag *flag = describe(setting);
    if (readings.items[setting].sent == value + 1)
        return;
    char number[16];
    snprintf(number, sizeof number, "%d", value);
    const char *text = setting < TP_TORCH_FLAGS ? number : readings.classes[value];
    for (int i = 0; flag->words && flag->words[i]; i++)
        text = i == value ? flag->words[i] : text;
    if (tp_send_setting(time_ns, flag->name, text))
        readings.items[setting].sent = value + 1;
}

static void send_sample(void)
{
    for (size_t i = 0; i < SETTINGS; i++) {
        const struct reading *reading = &readings.items[i];
        uint32_t least = describe(i)->slows_operators ? reading->known / NOTABLE_ONE_IN : 0;
        if (reading->known)
            send(i, reading->unusual > least ? reading->unusual_value : describe(i)->usual,
                 readings.start_ns);
    }
}

static void forget_sample(void)
{
    for (size_t i = 0; i < SETTINGS; i++)
        readings.items[i].known = readings.items[i].unusual = 0;
    readings.start_ns = tp_now();
}

static int value_of_mode(const char *class_name)
{
    for (int i = 1; class_name && i < MAX_MODE_CLASSES; i++) {
        if (!readings.classes[i][0])
            stpncpy(readings.classes[i], class_name, CLASS_BYTES - 1);
        if (strncmp(readings.classes[i], class_name, CLASS_BYTES - 1) == 0)
            return i;
    }
    return class_name ? TP_FLAG_UNKNOWN : 0;
}

static void count(size_t setting, int value)
{
    struct reading *reading = &readings.items[setting];
    if (value < 0)
        return;
    reading->known++;
    if (value != describe(setting)->usual) {
        reading->unusual++;
        reading->unusual_value = value;
    }
}

void tp_readings_note_operator(const tp_py_frame *innermost)
{
    if (pthread_mutex_trylock(&readings.lock) != 0)
        return;
    if (!readings.operators++)
        readings.start_ns = tp_now();
    for (size_t i = 0; i < TP_TORCH_FLAGS; i++)
        count(i, tp_torch_flag_value(i));
    if (innermost) {
        struct tp_torch_modes modes = tp_find_torch_modes(innermost);
        count(DISPATCH_MODE, value_of_mode(modes.dispatch));
        count(FUNCTION_MODE, value_of_mode(modes.function));
    }
    // A short program ends within its first sample, which begins with its start-up.
    if (!readings.has_whole_sample && (readings.operators & (readings.operators - 1)) == 0) {
        send_sample();
        if (readings.operators >= OPERATORS_OF_A_STEP)
            forget_sample();
    }
    pthread_mutex_unlock(&readings.lock);
}

void tp_readings_end_sample(void)
{
    if (pthread_mutex_trylock(&readings.lock) != 0)
        return;
    send_sample();
    forget_sample();
    readings.has_whole_sample |= readings.operators > 0;
    readings.operators = 0;
    pthread_mutex_unlock(&readings.lock);
}

void tp_readings_note_step(void)
{
    if (pthread_mutex_trylock(&readings.lock) != 0)
        return;
    for (size_t i = 0; i < TP_TORCH_FLAGS; i++) {
        struct reading *reading = &readings.items[i];
        int value = tp_torch_flag_value(i);
        if (value < 0 || reading->at_mark == value + 1)
            continue;
        // The default at a first mark says nothing against what a sample saw within the step.
        if (reading->at_mark || !reading->sent || value != describe(i)->usual)
            send(i, value, tp_now());
        reading->at_mark = value + 1;
    }
    pthread_mutex_unlock(&readings.lock);
}
