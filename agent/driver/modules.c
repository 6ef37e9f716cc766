#include "agent/driver/modules.h"

#include "agent/context/native_stack.h"
#include "agent/context/python/stack.h"
#include "agent/context/triton/bridge.h"
#include "agent/core/channel/fields.h"
#include "agent/core/channel/queue.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/settings.h"
#include "agent/driver/images.h"
#include "proto/hash.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    MAX_MODULES = 1 << 15,
};

struct module {
    uint64_t key;
    // The CUmodule or CUlibrary, and CUPTI's name for a module. Either may be 0.
    uint64_t handle;
    uint64_t resource;
    CUcontext context;
    size_t announced_bytes;
    size_t signature_size;
    uint8_t signature[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tp_hash_table by_handle;
static struct tp_hash_table by_resource;
static _Atomic size_t announced_bytes;

static void retire(struct module *module)
{
    if (module->resource)
        tp_hash_table_remove(&by_resource, module->resource);
    if (!tp_send(TP_MESSAGE_MODULE_UNLOAD, module->key, &(uint64_t){tp_now()}, sizeof(uint64_t)))
        tp_add_relaxed(&tp_lost.contexts, 1);
    tp_add_relaxed(&announced_bytes, -module->announced_bytes);
    free(module);
}

static void remove_module(struct module *module)
{
    if (module && module->handle)
        tp_hash_table_remove(&by_handle, module->handle);
    if (module)
        retire(module);
}

static bool keep_unless_in_context(void *value, void *context)
{
    if (((struct module *)value)->context != context)
        return true;
    retire(value);
    return false;
}

void tp_on_context_ending(CUcontext context)
{
    pthread_mutex_lock(&lock);
    tp_hash_table_filter(&by_handle, keep_unless_in_context, context);
    pthread_mutex_unlock(&lock);
    tp_invalidate_thread_caches();
}

bool tp_modules_want_announcements(void)
{
    bool wanted = tp_load_relaxed(&announced_bytes) < tp_settings.max_module_memory;
    if (!wanted && !tp_load_relaxed(&tp_lost.lazy_loads_end_ns))
        tp_store_relaxed(&tp_lost.lazy_loads_end_ns, tp_now());
    return wanted;
}

static void unload(struct tp_hash_table *table, uint64_t name)
{
    pthread_mutex_lock(&lock);
    remove_module(tp_hash_table_get(table, name));
    pthread_mutex_unlock(&lock);
    tp_invalidate_thread_caches();
}

static struct tp_field find_field(const struct tp_bytes *fields, size_t start, enum tp_field_tag tag)
{
    struct tp_field field;
    for (uint8_t *at = fields->data + start; tp_field_next(&at, fields->data + fields->size, &field);)
        if (field.tag == tag)
            return field;
    return (struct tp_field){.data = ""};
}

// Sends a tp_module_message with its fields, and remembers the module until it is unloaded.
static void announce(const struct tp_bytes *message, uint64_t handle, uint64_t resource, CUcontext context)
{
    static _Atomic uint64_t serial;
    struct tp_field signature = {.data = ""};
    if (!message->failed)
        signature = find_field(message, sizeof(struct tp_module_message), TP_FIELD_SIGNATURE);
    struct module *module = message->failed ? NULL : malloc(sizeof *module + signature.size);

    pthread_mutex_lock(&lock);
    // A name in use again means that we missed an unload.
    remove_module(tp_hash_table_get(&by_handle, handle));
    remove_module(tp_hash_table_get(&by_resource, resource));
    uint64_t key = tp_mix(TP_MESSAGE_MODULE, atomic_fetch_add(&serial, 1));
    if (module && by_handle.count < MAX_MODULES && by_resource.count < MAX_MODULES &&
        tp_send(TP_MESSAGE_MODULE, key, message->data, message->size)) {
        size_t bytes = resource ? ((const struct tp_module_message *)message->data)->size : 0;
        *module = (struct module){key, handle, resource, context, bytes, signature.size};
        tp_add_relaxed(&announced_bytes, bytes);
        memcpy(module->signature, signature.data, signature.size);
        bool is_listed = handle ? tp_hash_table_put(&by_handle, handle, module) : resource != 0;
        if (!is_listed || (resource && !tp_hash_table_put(&by_resource, resource, module)))
            remove_module(module);
    } else {
        free(module);
        tp_add_relaxed(&tp_lost.contexts, 1);
    }
    pthread_mutex_unlock(&lock);
}

uint64_t tp_module_of(CUmodule handle, struct tp_bytes *signature)
{
    pthread_mutex_lock(&lock);
    const struct module *module = tp_hash_table_get(&by_handle, (uintptr_t)handle);
    uint64_t key = module ? module->key : 0;
    if (module)
        tp_bytes_append(signature, module->signature, module->signature_size);
    pthread_mutex_unlock(&lock);
    return key;
}

static void describe_image(struct tp_module_message *module, const void *image, size_t size)
{
    module->size = size;
    if (image && size)
        tp_content_hash(image, size, module->hash);
}

// Takes the time first: what follows is the agent's work, not the load's.
static void describe_call(struct tp_thread *thread, struct tp_module_message *module)
{
    uint64_t now = tp_now();
    module->time_ns = thread->call.kind == TP_CALL_NONE ? now : thread->call.time_ns;
    module->duration_ns = now - module->time_ns;
    if (tp_collects(TP_COLLECT_PYTHON)) {
        module->python_stack = tp_python_stack(tp_python_frames_begin(thread), NULL);
        tp_python_frames_end(thread);
    }
    if (tp_collects(TP_COLLECT_NATIVE))
        module->native_stack = tp_native_stack(thread, 0);
}

static void append_path(struct tp_bytes *message, const char *path)
{
    char absolute[PATH_MAX];
    path = path[0] != '/' && realpath(path, absolute) ? absolute : path;
    tp_field_append(message, TP_FIELD_PATH, path, strlen(path));
}

static uint64_t resource_name(const CUpti_ResourceData *resource)
{
    const CUpti_ModuleResourceData *module = resource->resourceDescriptor;
    return tp_mix((uintptr_t)resource->context, module->moduleId);
}

// Leaves a tp_module_message with the thread, and after it the image if that is to be stored.
static void collect_image(struct tp_thread *thread, struct tp_image image)
{
    struct tp_module_message module = {0};
    describe_image(&module, image.data, image.size);
    tp_bytes_append(&thread->collected, &module, sizeof module);
    if (tp_collects(TP_COLLECT_IR) && image.data && image.size <= TP_MAX_IMAGE_BYTES &&
        tp_cubin_embeds_ptx(image.data, image.size))
        tp_bytes_append(&thread->collected, image.data, image.size);
}

void tp_on_module_loaded(struct tp_thread *thread, const CUpti_ResourceData *resource)
{
    const CUpti_ModuleResourceData *image = resource->resourceDescriptor;
    struct tp_module_message module = {0};
    if (thread->call.kind == TP_CALL_LOAD && !thread->loaded_module) {
        // The image is only ours during this callback; the call's exit sends it.
        thread->loaded_module = resource_name(resource);
        collect_image(thread, (struct tp_image){image->pCubin, image->cubinSize});
        return;
    }
    module.lazy = true;
    describe_call(thread, &module);
    describe_image(&module, image->pCubin, image->cubinSize);
    announce(&(struct tp_bytes){.data = (uint8_t *)&module, .size = sizeof module}, 0,
             resource_name(resource), resource->context);
}

void tp_on_module_unloading(const CUpti_ResourceData *resource)
{
    unload(&by_resource, resource_name(resource));
}

static void announce_loaded_module(struct tp_thread *thread, CUpti_CallbackId id,
                                   const CUpti_CallbackData *call)
{
    // Every cuModuleLoad* call starts with these two parameters.
    const cuModuleLoadData_params *parameters = call->functionParams;
    const char *path = id == CUPTI_DRIVER_TRACE_CBID_cuModuleLoad ? parameters->image : NULL;
    struct tp_module_message module = {0};
    describe_call(thread, &module);
    if (!thread->loaded_module) {
        struct tp_bytes file = {0};
        collect_image(thread, path ? tp_image_in_file(path, &file) : tp_image_in_memory(parameters->image));
        tp_bytes_free(&file);
    }
    const struct tp_bytes *image = &thread->collected;
    if (image->size) {
        const struct tp_module_message *content = (const struct tp_module_message *)image->data;
        module.size = content->size;
        memcpy(module.hash, content->hash, sizeof module.hash);
    }
    struct tp_bytes message = {0};
    tp_bytes_append(&message, &module, sizeof module);
    if (path)
        append_path(&message, path);
    bool described = tp_triton_describe_module(thread, path, &message);
    if (!described && image->size > sizeof module) {
        tp_field_append(&message, TP_FIELD_FILE, path ? path : "", path ? strlen(path) : 0);
        tp_field_append(&message, TP_FIELD_CONTENT, image->data + sizeof module, image->size - sizeof module);
    }
    announce(&message, (uintptr_t)*parameters->module, thread->loaded_module, call->context);
    tp_bytes_free(&message);
}

void tp_on_module_load_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if (call->callbackSite == CUPTI_API_ENTER) {
        thread->call = (struct tp_driver_call){.kind = TP_CALL_LOAD, .time_ns = tp_now()};
        thread->loaded_module = 0;
        tp_bytes_clear(&thread->collected);
        return;
    }
    if (tp_call_succeeded(call))
        announce_loaded_module(thread, id, call);
    tp_bytes_free(&thread->collected);
    thread->call.kind = TP_CALL_NONE;
}

void tp_on_library_load_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if (call->callbackSite == CUPTI_API_ENTER) {
        thread->call = (struct tp_driver_call){.kind = TP_CALL_LOAD_LIBRARY, .time_ns = tp_now()};
        return;
    }
    const cuLibraryLoadData_params *parameters = call->functionParams;
    if (tp_call_succeeded(call)) {
        struct tp_module_message library = {.library = true};
        describe_call(thread, &library);
        const char *path = id == CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadFromFile ? parameters->code : NULL;
        struct tp_bytes file = {0};
        struct tp_image image = path ? tp_image_in_file(path, &file) : tp_image_in_memory(parameters->code);
        describe_image(&library, image.data, image.size);
        tp_bytes_free(&file);

        struct tp_bytes message = {0};
        tp_bytes_append(&message, &library, sizeof library);
        if (path)
            append_path(&message, path);
        announce(&message, (uintptr_t)*parameters->library, 0, NULL);
        tp_bytes_free(&message);
    }
    thread->call.kind = TP_CALL_NONE;
}

// Before the call: once it returns, another thread may be given the same handle.
void tp_on_unload_call(struct tp_thread *thread, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    (void)thread;
    (void)id;
    if (call->callbackSite == CUPTI_API_ENTER)
        unload(&by_handle, (uintptr_t)((const cuModuleUnload_params *)call->functionParams)->hmod);
}
