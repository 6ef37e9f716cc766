// Commands for devices, modules, launches and transfers.
#include "tests/fake/program/script.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_DURATION_NS = 1000,
    // A value that no call sets.
    ERRNO_SENTINEL = 12345,
};

static _Thread_local CUdevice device;
static _Thread_local bool has_context;

void check(CUresult result)
{
    const char *name = NULL;
    if (result != CUDA_SUCCESS)
        puts(cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "unknown error");
}

void use_gpu(void)
{
    if (has_context)
        return;
    CUcontext context = NULL;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, device));
    check(cuCtxSetCurrent(context));
    has_context = true;
}

static void run_init(const struct statement *statement)
{
    use_gpu();
}

static void run_device(const struct statement *statement)
{
    device = (CUdevice)number(word(statement, 1));
    has_context = false;
    use_gpu();
}

static void run_reset(const struct statement *statement)
{
    check(cuDevicePrimaryCtxReset(device));
    has_context = false;
}

// A fat binary around a synthetic cubin, whose content is the text.
static struct fake_fatbin *make_fatbin(const char *text)
{
    size_t sections = sizeof(Elf64_Ehdr) + (strlen(text) + 8) / 8 * 8;
    size_t size = sections + sizeof(Elf64_Shdr);
    struct fake_fatbin *fatbin = calloc(1, sizeof *fatbin + size);
    if (!fatbin)
        fail("out of memory", text);
    *fatbin = (struct fake_fatbin){FAKE_FATBIN_MAGIC, 1, sizeof *fatbin, size};
    Elf64_Ehdr *header = (Elf64_Ehdr *)(fatbin + 1);
    *header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = EM_CUDA,
        .e_ehsize = sizeof *header,
        .e_shoff = sections,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 1,
    };
    memcpy(header + 1, text, strlen(text) + 1);
    return fatbin;
}

static void *read_file(const char *path)
{
    FILE *file = fopen(path, "re");
    long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    void *content = size > 0 ? malloc((size_t)size) : NULL;
    if (!content || fseek(file, 0, SEEK_SET) != 0 || fread(content, (size_t)size, 1, file) != 1)
        fail("cannot read", path);
    (void)fclose(file);
    return content;
}

static void run_module(const struct statement *statement)
{
    use_gpu();
    const char *path = option(statement, "path", NULL);
    struct fake_fatbin *fatbin = make_fatbin(option(statement, "text", word(statement, 1)));
    void *content = path && option_is(statement, "how", "data") ? read_file(path) : NULL;
    CUmodule module = NULL;
    if (path)
        check(content ? cuModuleLoadData(&module, content) : cuModuleLoad(&module, path));
    else if (option_is(statement, "how", "fatbin"))
        check(cuModuleLoadFatBinary(&module, fatbin));
    else if (option_is(statement, "how", "ex"))
        check(cuModuleLoadDataEx(&module, fatbin + 1, 0, NULL, NULL));
    else
        check(cuModuleLoadData(&module, fatbin + 1));
    free(content);
    free(fatbin);
    give_name(word(statement, 1), module);
}

static CUlibrary load_library(const char *text, bool as_runtime)
{
    struct fake_fatbin *fatbin = make_fatbin(text);
    struct fake_wrapper wrapper = {FAKE_WRAPPER_MAGIC, 1, fatbin, NULL};
    CUlibrary library = NULL;
    check(cuLibraryLoadData(&library, as_runtime ? (void *)&wrapper : fatbin + 1, NULL, NULL, 0, NULL, NULL,
                            0));
    free(fatbin);
    return library;
}

static void run_library(const struct statement *statement)
{
    use_gpu();
    const char *path = option(statement, "path", NULL);
    CUlibrary library = NULL;
    if (path)
        check(cuLibraryLoadFromFile(&library, path, NULL, NULL, 0, NULL, NULL, 0));
    else
        library = load_library(option(statement, "text", word(statement, 1)),
                               option_is(statement, "how", "runtime"));
    give_name(word(statement, 1), library);
}

static void run_unload_module(const struct statement *statement)
{
    check(cuModuleUnload(named(word(statement, 1))));
}

static void run_unload_library(const struct statement *statement)
{
    check(cuLibraryUnload(named(word(statement, 1))));
}

static void run_kernel(const struct statement *statement)
{
    const char *name = option(statement, "name", word(statement, 1));
    const char *library = option(statement, "library", NULL);
    CUfunction function = NULL;
    if (library)
        check(cuLibraryGetKernel((CUkernel *)&function, named(library), name));
    else
        check(cuModuleGetFunction(&function, named(option(statement, "module", "")), name));
    give_name(word(statement, 1), function);
}

// A kernel that the script did not load comes from the program's own library, as with <<<...>>>.
static CUfunction kernel_named(const char *name)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static CUlibrary library;
    CUfunction function = named(name);
    if (function)
        return function;
    pthread_mutex_lock(&lock);
    if (!library)
        library = load_library("program", true);
    pthread_mutex_unlock(&lock);
    check(cuLibraryGetKernel((CUkernel *)&function, library, name));
    give_name(name, function);
    return function;
}

CUstream read_stream(const struct statement *statement)
{
    use_gpu();
    const char *name = option(statement, "stream", NULL);
    CUstream stream = name ? named(name) : NULL;
    if (name && !stream) {
        check(cuStreamCreate(&stream, 0));
        give_name(name, stream);
    }
    return stream;
}

static void read_dimensions(const char *text, unsigned int *x, unsigned int *y, unsigned int *z)
{
    unsigned int *each[] = {x, y, z};
    for (size_t i = 0; i < 3; i++) {
        char *end = NULL;
        *each[i] = *text ? (unsigned int)strtoul(text, &end, 10) : 1;
        if (end)
            text = end + (*end == ',');
    }
}

void read_launch(struct launch *launch, const struct statement *statement, const char *kernel)
{
    use_gpu();
    *launch = (struct launch){
        .function = kernel_named(kernel),
        .cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        .arguments.tag = (uint32_t)option_number(statement, "tag", 0),
        .parameters = {&launch->arguments.duration, &launch->arguments.tag},
    };
    if (option_is(statement, "ns", "endless"))
        launch->arguments.duration = FAKE_ENDLESS;
    else if (option_is(statement, "ns", "assert"))
        launch->arguments.duration = FAKE_ASSERT;
    else
        launch->arguments.duration = option_number(statement, "ns", DEFAULT_DURATION_NS);
    CUlaunchConfig *config = &launch->config;
    config->hStream = read_stream(statement);
    config->sharedMemBytes = (unsigned int)option_number(statement, "shared", 0);
    read_dimensions(option(statement, "grid", ""), &config->gridDimX, &config->gridDimY, &config->gridDimZ);
    read_dimensions(option(statement, "block", ""), &config->blockDimX, &config->blockDimY,
                    &config->blockDimZ);
    const char *cluster = option(statement, "cluster", NULL);
    if (cluster) {
        CUlaunchAttributeValue *value = &launch->cluster.value;
        read_dimensions(cluster, &value->clusterDim.x, &value->clusterDim.y, &value->clusterDim.z);
        config->attrs = &launch->cluster;
        config->numAttrs = 1;
    }
}

#define GEOMETRY(c)                                                                                          \
    (c).gridDimX, (c).gridDimY, (c).gridDimZ, (c).blockDimX, (c).blockDimY, (c).blockDimZ,                   \
        (c).sharedMemBytes, (c).hStream

static void run_launch(const struct statement *statement)
{
    struct launch launch;
    read_launch(&launch, statement, word(statement, 1));
    bool per_thread = option_number(statement, "ptsz", 0);
    bool extended = option_is(statement, "api", "ex");
    bool cooperative = option_is(statement, "api", "cooperative");
    size_t size = sizeof launch.arguments.duration + sizeof launch.arguments.tag;
    void *buffer[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &launch.arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                      CU_LAUNCH_PARAM_END};
    void **extra = option_number(statement, "extra", 0) ? buffer : NULL;
    void **parameters = extra ? NULL : launch.parameters;
    uint32_t step = (uint32_t)option_number(statement, "step", 0);
    for (uint64_t left = option_number(statement, "count", 1); left > 0; left--) {
        CUresult result;
        errno = ERRNO_SENTINEL;
        if (extended)
            result = (per_thread ? cuLaunchKernelEx_ptsz : cuLaunchKernelEx)(&launch.config, launch.function,
                                                                             parameters, extra);
        else if (cooperative)
            result = (per_thread ? cuLaunchCooperativeKernel_ptsz : cuLaunchCooperativeKernel)(
                launch.function, GEOMETRY(launch.config), parameters);
        else
            result = (per_thread ? cuLaunchKernel_ptsz : cuLaunchKernel)(
                launch.function, GEOMETRY(launch.config), parameters, extra);
        if (errno != ERRNO_SENTINEL)
            printf("a launch set errno to %d\n", errno);
        check(result);
        launch.arguments.tag += step;
    }
}

static void run_copy(const struct statement *statement)
{
    CUstream stream = read_stream(statement);
    size_t bytes = number(word(statement, 1));
    void *host = option_is(statement, "memory", "pageable") ? &bytes : NULL;
    if (option_is(statement, "kind", "blocking"))
        check(cuMemcpyDtoH(host, 0, bytes));
    else if (option_is(statement, "kind", "dtoh"))
        check(cuMemcpyDtoHAsync(host, 0, bytes, stream));
    else if (option_is(statement, "kind", "dtod"))
        check(cuMemcpyDtoDAsync(0, 0, bytes, stream));
    else if (option_is(statement, "kind", "peer"))
        check(cuMemcpyPeerAsync(0, NULL, 0, NULL, bytes, stream));
    else
        check(cuMemcpyHtoDAsync(0, host, bytes, stream));
}

static void run_memset(const struct statement *statement)
{
    check(cuMemsetD8Async(0, 0, number(word(statement, 1)), read_stream(statement)));
}

static void run_allocate(const struct statement *statement)
{
    CUdeviceptr on_device;
    void *on_host;
    size_t bytes = number(word(statement, 1));
    use_gpu();
    check(option_is(statement, "memory", "pinned") ? cuMemHostAlloc(&on_host, bytes, 0)
                                                   : cuMemAlloc(&on_device, bytes));
}

static void run_free(const struct statement *statement)
{
    use_gpu();
    check(cuMemFree(0));
}

static void run_sync(const struct statement *statement)
{
    CUstream stream = read_stream(statement);
    check(stream ? cuStreamSynchronize(stream) : cuCtxSynchronize());
}

static void run_profiler(const struct statement *statement)
{
    use_gpu();
    check(strcmp(word(statement, 1), "start") == 0 ? cuProfilerStart() : cuProfilerStop());
}

static void run_set(const struct statement *statement)
{
    fake_set(word(statement, 1), number(word(statement, 2)));
}

static void run_get(const struct statement *statement)
{
    printf("%s %ju\n", word(statement, 1), (uintmax_t)fake_get(word(statement, 1)));
}

static void run_fatal(const struct statement *statement)
{
    fake_fatal_error();
}

const struct command cuda_commands[] = {
    {"init", run_init},
    {"device", run_device},
    {"reset", run_reset},
    {"module", run_module},
    {"library", run_library},
    {"unload-module", run_unload_module},
    {"unload-library", run_unload_library},
    {"kernel", run_kernel},
    {"launch", run_launch},
    {"copy", run_copy},
    {"memset", run_memset},
    {"allocate", run_allocate},
    {"free", run_free},
    {"sync", run_sync},
    {"profiler", run_profiler},
    {"set", run_set},
    {"get", run_get},
    {"fatal", run_fatal},
    {0},
};
