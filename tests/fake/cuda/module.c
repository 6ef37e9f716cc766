// Modules, libraries and their kernels. A library's module is loaded by the first call that needs its code.
#include "tests/fake/cuda/image.h"

#include <stdlib.h>

struct CUmod_st {
    struct image image;
    uint32_t id;
    CUcontext context;
    CUlibrary library;
    CUfunction functions;
    CUmodule next;
};

struct CUlib_st {
    struct image image;
    CUfunction kernels;
    _Atomic bool loaded[MAX_DEVICES];
};

static struct pool module_pool = {.size = sizeof(struct CUmod_st)};
static struct pool library_pool = {.size = sizeof(struct CUlib_st)};
static struct pool function_pool = {.size = sizeof(struct CUfunc_st)};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUmodule modules;
static const char *_Atomic last_unloaded_name;

static void announce_module(CUpti_CallbackIdResource id, CUmodule module)
{
    CUpti_ModuleResourceData data = {module->id, module->image.size, module->image.cubin};
    announce(id, module->context, &data);
}

static CUmodule module_new(struct image image, CUlibrary library)
{
    static uint32_t last_id;
    CUmodule module = pool_take(&module_pool);
    *module = (struct CUmod_st){.image = image, .context = context_current(), .library = library};
    pthread_mutex_lock(&lock);
    module->id = ++last_id;
    module->next = modules;
    modules = module;
    pthread_mutex_unlock(&lock);
    announce_module(CUPTI_CBID_RESOURCE_MODULE_LOADED, module);
    return module;
}

static void free_functions(CUfunction function)
{
    for (CUfunction next; function; function = next) {
        next = function->next;
        last_unloaded_name = function->name;
        pool_give(&function_pool, function);
    }
}

// Takes out the first module that is the owner, or belongs to it.
static CUmodule take_module(const void *owner)
{
    pthread_mutex_lock(&lock);
    CUmodule *link = &modules;
    while (*link && *link != owner && (*link)->context != owner && (*link)->library != owner)
        link = &(*link)->next;
    CUmodule module = *link;
    if (module)
        *link = module->next;
    pthread_mutex_unlock(&lock);
    return module;
}

static void unload(const void *owner)
{
    for (CUmodule module; (module = take_module(owner));) {
        announce_module(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module);
        if (module->library)
            module->library->loaded[module->context->device] = false;
        else
            free(module->image.cubin);
        free_functions(module->functions);
        pool_give(&module_pool, module);
        // Another thread's new module may have this address already.
        if (module == owner)
            return;
    }
}

void modules_unload(CUcontext context)
{
    unload(context);
}

static CUresult load_module(struct call *call, CUmodule *module, const void *code, const char *path)
{
    struct image image;
    CUresult result = context_status();
    if (!result)
        result = path ? image_from_file(&image, path) : image_from_memory(&image, code);
    if (!result)
        *module = module_new(image, NULL);
    return call_exit(call, result);
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    ENTER(cuModuleLoad, module, path);
    return load_module(&call, module, NULL, path);
}

CUresult cuModuleLoadData(CUmodule *module, const void *code)
{
    ENTER(cuModuleLoadData, module, code);
    return load_module(&call, module, code, NULL);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *code, unsigned int count, CUjit_option *options,
                            void **values)
{
    ENTER(cuModuleLoadDataEx, module, code, count, options, values);
    return load_module(&call, module, code, NULL);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *code)
{
    ENTER(cuModuleLoadFatBinary, module, code);
    return load_module(&call, module, code, NULL);
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER(cuModuleUnload, module);
    if (module)
        unload(module);
    return call_exit(&call, module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE);
}

static CUresult load_library(struct call *call, CUlibrary *library, const void *code, const char *path)
{
    struct image image;
    context_await_creation();
    // A library is not checked until it is used, so empty text loads.
    code = code && !*(const char *)code ? ".version" : code;
    CUresult result = path ? image_from_file(&image, path) : image_from_memory(&image, code);
    if (!result) {
        *library = pool_take(&library_pool);
        (*library)->image = image;
    }
    return call_exit(call, result);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jit_options, void **jit_values,
                           unsigned int jit_count, CUlibraryOption *options, void **values,
                           unsigned int count)
{
    ENTER(cuLibraryLoadData, library, code, jit_options, jit_values, jit_count, options, values, count);
    return load_library(&call, library, code, NULL);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                               void **jit_values, unsigned int jit_count, CUlibraryOption *options,
                               void **values, unsigned int count)
{
    ENTER(cuLibraryLoadFromFile, library, path, jit_options, jit_values, jit_count, options, values, count);
    return load_library(&call, library, NULL, path);
}

CUresult cuLibraryUnload(CUlibrary library)
{
    ENTER(cuLibraryUnload, library);
    unload(library);
    free_functions(library->kernels);
    free(library->image.cubin);
    pool_give(&library_pool, library);
    return call_exit(&call, CUDA_SUCCESS);
}

void function_prepare(CUfunction function)
{
    CUlibrary library = function->library;
    CUdevice device = context_current()->device;
    if (library && !library->loaded[device] && !atomic_exchange(&library->loaded[device], true))
        module_new(library->image, library);
}

static CUresult get_function(CUfunction *found, CUmodule module, CUlibrary library, const char *name)
{
    struct CUfunc_st wanted = {.module = module, .library = library};
    CUresult result = image_find_kernel(module ? &module->image : &library->image, name, &wanted);
    if (result)
        return result;
    const char *stale_name = fake_load(FAKE_stale_names) ? last_unloaded_name : NULL;
    wanted.name_in_cupti = stale_name ? stale_name : wanted.name;
    pthread_mutex_lock(&lock);
    CUfunction *link = module ? &module->functions : &library->kernels;
    while (*link && (*link)->name != wanted.name)
        link = &(*link)->next;
    if (!*link) {
        *link = pool_take(&function_pool);
        **link = wanted;
    }
    *found = *link;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER(cuModuleGetFunction, function, module, name);
    return call_exit(&call, module ? get_function(function, module, NULL, name) : CUDA_ERROR_INVALID_HANDLE);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    ENTER(cuLibraryGetKernel, kernel, library, name);
    if (!library)
        return call_exit(&call, CUDA_ERROR_INVALID_HANDLE);
    return call_exit(&call, get_function((CUfunction *)kernel, NULL, library, name));
}

// Each query refuses the other kind of handle.
static CUfunction as_function(CUfunction function)
{
    return function && function->module ? function : NULL;
}

static CUfunction as_kernel(CUkernel kernel)
{
    return kernel && ((CUfunction)kernel)->library ? (CUfunction)kernel : NULL;
}

static CUresult get_parameter(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    if (function->library && context_status())
        return context_status();
    if (function->library)
        function_prepare(function);
    if (index >= function->parameter_count)
        return CUDA_ERROR_INVALID_VALUE;
    *offset = function->parameters[index].offset;
    *size = function->parameters[index].size;
    return CUDA_SUCCESS;
}

static CUresult get_name(CUfunction function, const char **name)
{
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    *name = function->name;
    return CUDA_SUCCESS;
}

static CUresult get_attribute(CUfunction function, CUfunction_attribute attribute, int *value)
{
    static const int values[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = FAKE_STATIC_SHARED_BYTES,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = FAKE_LOCAL_BYTES,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = FAKE_REGISTERS,
    };
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    *value = attribute < CU_FUNC_ATTRIBUTE_MAX ? values[attribute] : 0;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    return get_parameter(as_function(function), index, offset, size);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    return get_parameter(as_kernel(kernel), index, offset, size);
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    return get_name(as_function(function), name);
}

CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
    return get_name(as_kernel(kernel), name);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    return get_attribute(as_function(function), attribute, value);
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device)
{
    return get_attribute(as_kernel(kernel), attribute, value);
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction function)
{
    if (!as_function(function))
        return CUDA_ERROR_INVALID_HANDLE;
    *module = function->module;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    return CUDA_SUCCESS;
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config)
{
    return CUDA_SUCCESS;
}
