#include "agent/writer/modules.h"

#include "agent/writer/batch.h"
#include "agent/writer/dictionary.h"
#include "agent/writer/module_entries.h"

enum {
    // Of all loaded modules' facts, which are kept deflated at about a kilobyte each.
    MAX_KEPT_BYTES = 16 << 20,
};

static struct {
    size_t kept_bytes;
    uint64_t last_compilation_ns;
} modules;

static void add_event(struct tp_definition *module, bool unload, uint64_t time_ns, uint64_t duration_ns,
                      uint32_t thread)
{
    Tpagent__ModuleEvent event = TPAGENT__MODULE_EVENT__INIT;
    event.module = tp_dictionary_id(module);
    event.unload = unload;
    event.time_ns = time_ns;
    event.duration_ns = duration_ns;
    event.thread = thread;
    TP_BATCH_ADD(module_events, &event);
}

static void set_loaded(struct tp_definition *module, bool is_loaded)
{
    module->pinned = is_loaded;
    modules.kept_bytes += is_loaded ? module->size : -(size_t)module->size;
}

void tp_modules_load(struct tp_message *message)
{
    const struct tp_module_message *header = (const struct tp_module_message *)message->data;
    struct tp_definition *module = tp_module_entry_new(message, modules.kept_bytes <= MAX_KEPT_BYTES);
    if (!module)
        return;
    set_loaded(module, true);
    if (header->was_loaded_unseen)
        return;
    module->links[0] = tp_definition(header->python_stack);
    module->links[1] = tp_definition(header->native_stack);
    add_event(module, false, header->time_ns, header->duration_ns, header->thread);
    // A library's lazy loads are no compilation, and go on until a program's last new kernel.
    if (!header->lazy && !header->library)
        modules.last_compilation_ns = tp_max(modules.last_compilation_ns, header->time_ns);
}

void tp_modules_unload(const struct tp_message *message)
{
    struct tp_definition *module = tp_definition(message->key);
    if (!module)
        return;
    add_event(module, true, *(const uint64_t *)message->data, 0, 0);
    set_loaded(module, false);
}

void tp_modules_fill_totals(Tpagent__Totals *totals)
{
    totals->warm_up_end_ns = tp_max(totals->warm_up_end_ns, modules.last_compilation_ns);
}
