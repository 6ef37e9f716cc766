#include "agent/driver/modules.h"

#include "agent/context/cache.h"
#include "agent/context/native_stack.h"
#include "agent/context/python/stack.h"
#include "agent/context/torch/operators.h"
#include "agent/context/triton/bridge.h"
#include "agent/core/channel/fields.h"
#include "agent/core/channel/queue.h"
#include "agent/core/libcuda.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/settings.h"
#include "agent/driver/call.h"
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
    // Of Triton's hash, or 0.
    uint64_t triton_key;
    // The value of loaded.doubts when the handle was last known to name it.
    uint32_t doubts;
    size_t signature_size;
    uint8_t signature[];
};

// Of all threads, under the lock.
static struct {
    pthread_mutex_t lock;
    struct tp_hash_table by_handle;
    struct tp_hash_table by_resource;
    uint64_t serial;
    uint32_t doubts;
    _Atomic size_t announced_bytes;
} loaded = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void retire(struct module *module)
{
    if (module->resource)
        tp_hash_table_remove(&loaded.by_resource, module->resource);
    if (!tp_send(TP_MESSAGE_MODULE_UNLOAD, module->key, &(uint64_t){tp_now()}, sizeof(uint64_t)))
        tp_add_relaxed(&tp_lost.contexts, 1);
    tp_add_relaxed(&loaded.announced_bytes, -module->announced_bytes);
    free(module);
}

static void remove_module(struct module *module)
{
    if (module && module->handle)
        tp_hash_table_remove(&loaded.by_handle, module->handle);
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

void tp_modules_end_with(CUcontext context)
{
    pthread_mutex_lock(&loaded.lock);
    tp_hash_table_filter(&loaded.by_handle, keep_unless_in_context, context);
    pthread_mutex_unlock(&loaded.lock);
    tp_invalidate_caches();
}

bool tp_modules_want_announcements(void)
{
    bool wanted = tp_load_relaxed(&loaded.announced_bytes) < tp_settings.max_module_memory;
    if (!wanted && !tp_load_relaxed(&tp_lost.lazy_loads_end_ns))
        tp_store_relaxed(&tp_lost.lazy_loads_end_ns, tp_now());
    return wanted;
}

static void unload(struct tp_hash_table *table, uint64_t name)
{
    pthread_mutex_lock(&loaded.lock);
    remove_module(tp_hash_table_get(table, name));
    pthread_mutex_unlock(&loaded.lock);
    tp_invalidate_caches();
}

static struct tp_field find_field(const struct tp_bytes *fields, size_t start, enum tp_field_tag tag)
{
    struct tp_field field;
    for (uint8_t *at = fields->data + start; tp_field_next(&at, fields->data + fields->size, &field);)
        if (field.tag == tag)
            return field;
    return (struct tp_field){.data = ""};
}

static uint64_t triton_key_in(const struct tp_bytes *fields, size_t start)
{
    struct tp_field hash = find_field(fields, start, TP_FIELD_HASH);
    return hash.size ? XXH3_64bits(hash.data, hash.size) : 0;
}

// Sends a tp_module_message with its fields, and remembers the module until it is unloaded.
static void announce(const struct tp_bytes *message, uint64_t handle, uint64_t resource, CUcontext context)
{
    struct tp_field signature = {.data = ""};
    uint64_t triton_key = 0;
    if (!message->failed) {
        signature = find_field(message, sizeof(struct tp_module_message), TP_FIELD_SIGNATURE);
        triton_key = triton_key_in(message, sizeof(struct tp_module_message));
    }
    struct module *module = message->failed ? NULL : malloc(sizeof *module + signature.size);

    pthread_mutex_lock(&loaded.lock);
    // A name in use again means that we missed an unload.
    remove_module(tp_hash_table_get(&loaded.by_handle, handle));
    remove_module(tp_hash_table_get(&loaded.by_resource, resource));
    uint64_t key = tp_mix(TP_MESSAGE_MODULE, loaded.serial++);
    if (module && loaded.by_handle.count < MAX_MODULES && loaded.by_resource.count < MAX_MODULES &&
        tp_send(TP_MESSAGE_MODULE, key, message->data, message->size)) {
        size_t bytes = resource ? ((const struct tp_module_message *)message->data)->size : 0;
        *module =
            (struct module){key, handle, resource, context, bytes, triton_key, loaded.doubts, signature.size};
        tp_add_relaxed(&loaded.announced_bytes, bytes);
        memcpy(module->signature, signature.data, signature.size);
        bool is_listed = handle ? tp_hash_table_put(&loaded.by_handle, handle, module) : resource != 0;
        if (!is_listed || (resource && !tp_hash_table_put(&loaded.by_resource, resource, module)))
            remove_module(module);
    } else {
        free(module);
        tp_add_relaxed(&tp_lost.contexts, 1);
    }
    pthread_mutex_unlock(&loaded.lock);
}

// A module in doubt counts only if it has that Triton key.
static uint64_t known_module(CUmodule handle, uint64_t triton_key, struct tp_bytes *signature)
{
    pthread_mutex_lock(&loaded.lock);
    struct module *module = tp_hash_table_get(&loaded.by_handle, (uintptr_t)handle);
    if (module && triton_key && module->triton_key == triton_key)
        module->doubts = loaded.doubts;
    uint64_t key = module && module->doubts == loaded.doubts ? module->key : 0;
    if (key)
        tp_bytes_append(signature, module->signature, module->signature_size);
    pthread_mutex_unlock(&loaded.lock);
    return key;
}

uint64_t tp_module_of(struct tp_thread *thread, CUmodule handle, CUfunction function,
                      struct tp_bytes *signature)
{
    uint64_t key = known_module(handle, 0, signature);
    if (key || !tp_detaches())
        return key;
    struct tp_bytes message = {0};
    tp_bytes_append(&message, &(struct tp_module_message){.was_loaded_unseen = true},
                    sizeof(struct tp_module_message));
    size_t start = message.size;
    // The hash first, since reading all the facts takes milliseconds.
    if (tp_triton_describe_launched(thread, function, false, &message) &&
        !(key = known_module(handle, triton_key_in(&message, start), signature))) {
        message.size = start;
        CUcontext context = NULL;
        TP_DRIVER(cuCtxGetCurrent, &context);
        if (tp_triton_describe_launched(thread, function, true, &message))
            announce(&message, (uintptr_t)handle, 0, context);
        key = known_module(handle, 0, signature);
    }
    tp_bytes_free(&message);
    return key;
}

void tp_modules_doubt(void)
{
    pthread_mutex_lock(&loaded.lock);
    loaded.doubts++;
    pthread_mutex_unlock(&loaded.lock);
    // Announcements stay off from now on, or CUPTI would keep further copies in each window.
    atomic_compare_exchange_strong(&tp_lost.lazy_loads_end_ns, &(uint64_t){0}, tp_now());
    tp_invalidate_caches();
}

static void describe_image(struct tp_module_message *module, struct tp_image image)
{
    module->size = image.size;
    if (image.data && image.size)
        tp_content_hash(image.data, image.size, module->hash);
}

// Takes the time first: what follows is the agent's work, not the load's.
static void describe_call(struct tp_thread *thread, struct tp_module_message *module)
{
    uint64_t now = tp_now();
    module->time_ns = tp_driver_call(thread)->kind == TP_IN_NO_CALL ? now : tp_driver_call(thread)->time_ns;
    module->duration_ns = now - module->time_ns;
    module->thread = thread->id;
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

// Leaves a tp_module_message with the call, and after it the image if that is to be stored.
static void collect_image(struct tp_driver_call *call, struct tp_image image)
{
    struct tp_module_message module = {0};
    describe_image(&module, image);
    tp_bytes_append(&call->collected, &module, sizeof module);
    if (call->kind == TP_IN_MODULE_LOAD && tp_collects(TP_COLLECT_IR) && image.data &&
        image.size <= TP_MAX_IMAGE_BYTES && tp_cubin_embeds_ptx(image.data, image.size))
        tp_bytes_append(&call->collected, image.data, image.size);
}

void tp_image_loaded(struct tp_thread *thread, CUcontext context, uint32_t id, struct tp_image image)
{
    struct tp_driver_call *call = tp_driver_call(thread);
    uint64_t resource = tp_mix((uintptr_t)context, id);
    if (call->kind == TP_IN_MODULE_LOAD && !call->created) {
        // The image is only ours during this callback; the call's end sends it.
        call->created = resource;
        collect_image(call, image);
        return;
    }
    struct tp_module_message module = {.lazy = true};
    describe_call(thread, &module);
    describe_image(&module, image);
    announce(&(struct tp_bytes){.data = (uint8_t *)&module, .size = sizeof module}, 0, resource, context);
}

void tp_image_unloading(CUcontext context, uint32_t id)
{
    unload(&loaded.by_resource, tp_mix((uintptr_t)context, id));
}

static void announce_load(struct tp_thread *thread, const struct tp_load_call *load)
{
    struct tp_driver_call *call = tp_driver_call(thread);
    const char *path = load->path;
    struct tp_module_message module = {.library = call->kind == TP_IN_LIBRARY_LOAD};
    describe_call(thread, &module);
    if (!call->created) {
        struct tp_bytes file = {0};
        collect_image(call, path ? tp_image_in_file(path, &file) : tp_image_in_memory(load->code));
        tp_bytes_free(&file);
    }
    const struct tp_bytes *image = &call->collected;
    if (image->size) {
        const struct tp_module_message *content = (const struct tp_module_message *)image->data;
        module.size = content->size;
        memcpy(module.hash, content->hash, sizeof module.hash);
    }
    struct tp_bytes message = {0};
    tp_bytes_append(&message, &module, sizeof module);
    if (path)
        append_path(&message, path);
    bool described = !module.library && tp_triton_describe_module(thread, path, &message);
    if (!described && image->size > sizeof module) {
        tp_field_append(&message, TP_FIELD_FILE, path ? path : "", path ? strlen(path) : 0);
        tp_field_append(&message, TP_FIELD_CONTENT, image->data + sizeof module, image->size - sizeof module);
    }
    announce(&message, load->handle, call->created, module.library ? NULL : load->context);
    tp_bytes_free(&message);
}

void tp_load_end(struct tp_thread *thread, const struct tp_load_call *load)
{
    if (load->handle)
        announce_load(thread, load);
    tp_driver_call_end(thread);
    tp_operators_attach();
}

void tp_module_unloading(uint64_t handle)
{
    unload(&loaded.by_handle, handle);
}
