#include "agent/writer/program_settings.h"

#include "agent/writer/batch.h"
#include "agent/writer/library_version.h"

#include <stdlib.h>

enum {
    MAX_SETTINGS = 128,
};

static struct {
    Tpagent__Setting items[MAX_SETTINGS];
    size_t count;
} current;

static void set(uint64_t time_ns, const char *name, const char *value)
{
    size_t at = 0;
    while (at < current.count && strcmp(current.items[at].name, name) != 0)
        at++;
    char *copy = at < MAX_SETTINGS ? strdup(value) : NULL;
    if (!copy)
        return;
    Tpagent__Setting *setting = &current.items[at];
    free(setting->value);
    current.count += at == current.count;
    tpagent__setting__init(setting);
    setting->time_ns = time_ns;
    setting->name = (char *)name;
    setting->value = copy;
    TP_BATCH_ADD(settings, setting);
}

void tp_program_settings_read(const struct tp_message *message)
{
    const struct tp_setting_message *setting = (const struct tp_setting_message *)message->data;
    set(setting->time_ns, setting->name, setting->value);
}

void tp_program_settings_read_library(const struct tp_message *message)
{
    const struct tp_setting_message *library = (const struct tp_setting_message *)message->data;
    char version[TP_VERSION_BYTES];
    if (tp_library_version(library->name, library->value, version))
        set(library->time_ns, library->name, version);
}

void tp_program_settings_add_current(void)
{
    for (size_t i = 0; i < current.count; i++)
        TP_BATCH_ADD(settings, &current.items[i]);
}
