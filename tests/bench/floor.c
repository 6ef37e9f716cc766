// The floor: the least that any CUPTI tracer which times every kernel must do. It has empty launch callbacks
// and kernel, copy and memset records, and only counts the records. Load it like the agent, through
// CUDA_INJECTION64_PATH. TPAGENT_CUPTI names the CUPTI to use.
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CUPTI_FUNCTIONS(X)                                                                                   \
    X(Subscribe)                                                                                             \
    X(EnableCallback)                                                                                        \
    X(ActivityRegisterCallbacks)                                                                             \
    X(ActivityEnable)                                                                                        \
    X(ActivityFlushAll)                                                                                      \
    X(ActivityGetNextRecord)                                                                                 \
    X(ActivityGetNumDroppedRecords)

enum {
    BUFFER_BYTES = 1 << 20,
    SPARE_BUFFERS = 16,
    FLUSH_PERIOD_US = 200000,
};

static struct {
#define DECLARE(name) __typeof__ (&cupti##name)(name);
    CUPTI_FUNCTIONS(DECLARE)
} cupti;

// Buffers are reused, so that the floor pays for no page faults that a careful tracer would avoid.
static _Atomic(uint8_t *) spares[SPARE_BUFFERS];
static atomic_size_t kernels, dropped;
static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;

static void CUPTIAPI on_launch(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)user, (void)domain, (void)id, (void)data;
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = NULL;
    for (int i = 0; i < SPARE_BUFFERS && !*buffer; i++)
        *buffer = atomic_exchange(&spares[i], NULL);
    if (!*buffer)
        *buffer = malloc(BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void CUPTIAPI count_records(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                   size_t used)
{
    (void)size;
    CUpti_Activity *record = NULL;
    size_t found = 0, lost = 0;
    while (cupti.ActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        found += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    cupti.ActivityGetNumDroppedRecords(context, stream, &lost);
    kernels += found;
    dropped += lost;
    for (int i = 0; i < SPARE_BUFFERS && buffer; i++)
        buffer = atomic_exchange(&spares[i], buffer);
    free(buffer);
}

static void *flush_periodically(void *unused)
{
    pthread_setname_np(pthread_self(), "floor-flush");
    for (;;) {
        usleep(FLUSH_PERIOD_US);
        pthread_mutex_lock(&flush_lock);
        cupti.ActivityFlushAll(0);
        pthread_mutex_unlock(&flush_lock);
    }
    return unused;
}

// Keeps the lock, so that no flush runs while CUDA shuts down.
static void finish(void)
{
    pthread_mutex_lock(&flush_lock);
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    fprintf(stderr, "floor: %zu kernels, %zu dropped\n", (size_t)kernels, (size_t)dropped);
}

// A floor that records nothing would make every comparison with it wrong.
static void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "floor: %s failed\n", what);
        _exit(1);
    }
}

int InitializeInjection(void);

int InitializeInjection(void)
{
    static const CUpti_CallbackId launches[] = {
        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch,
        CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz,
    };
    static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                               CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET};
    const char *path = getenv("TPAGENT_CUPTI");
    void *library = dlopen(path ? path : "libcupti.so.13", RTLD_NOW);
    require(library != NULL, "loading CUPTI");
#define RESOLVE(name)                                                                                        \
    require((*(void **)&cupti.name = dlsym(library, "cupti" #name)) != NULL, "finding " #name);
    CUPTI_FUNCTIONS(RESOLVE)

    CUpti_SubscriberHandle subscriber;
    pthread_t flusher;
    require(!cupti.Subscribe(&subscriber, on_launch, NULL), "subscribing");
    for (size_t i = 0; i < sizeof launches / sizeof *launches; i++)
        require(!cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, launches[i]), "a callback");
    require(!cupti.ActivityRegisterCallbacks(lend_buffer, count_records), "registering buffers");
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        require(!cupti.ActivityEnable(kinds[i]), "enabling records");
    require(!pthread_create(&flusher, NULL, flush_periodically, NULL) && !atexit(finish),
            "starting a thread");
    return 1;
}
