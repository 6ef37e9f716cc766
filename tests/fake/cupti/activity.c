// Activity buffers. Each launching thread fills its own. A buffer comes back, newest first, once it is full
// or flushed and all its work has ended, always on CUPTI's own thread.
#include "tests/fake/cupti/parts.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

enum {
    MAX_KINDS = 64,
    WORKER_POLL_NS = 1000000,
    FIRST_VERSION_THAT_TAKES_A_REFUSAL = 27,
};

struct buffer {
    uint8_t *records;
    size_t size, used, count;
    uint64_t last_end;
    bool full, faulted;
    struct buffer *next;
};

struct producer {
    pthread_mutex_t lock;
    struct buffer *buffer;
    bool in_use;
    struct producer *next;
};

// One bit for each that is enabled.
static _Atomic uint64_t kinds;
static _Atomic CUpti_BuffersCallbackRequestFunc request_buffer;
static _Atomic CUpti_BuffersCallbackCompleteFunc complete_buffer;
static _Atomic CUpti_TimestampCallbackFunc client_clock;
static _Atomic size_t dropped;
static sem_t wake_worker;
static _Thread_local bool is_worker;
static pthread_key_t producer_key;

// Guards the two lists and in_use. Taken after a producer's lock.
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct producer *producers;
static struct buffer *retired;

// One flush at a time asks the worker for the buffers that end by a deadline, and waits.
static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t flush_deadline;
static sem_t flush_done;

static uint64_t wall_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static int64_t clock_offset(void)
{
    CUpti_TimestampCallbackFunc clock = client_clock;
    uint64_t before = fake_now();
    uint64_t theirs = clock ? clock() : wall_clock();
    return theirs >= before && theirs <= fake_now() ? 0 : (int64_t)(theirs - before);
}

static void retire(struct producer *producer)
{
    if (!producer->buffer)
        return;
    pthread_mutex_lock(&list_lock);
    producer->buffer->next = retired;
    retired = producer->buffer;
    pthread_mutex_unlock(&list_lock);
    producer->buffer = NULL;
}

static void retire_all(void)
{
    pthread_mutex_lock(&list_lock);
    struct producer *first = producers;
    pthread_mutex_unlock(&list_lock);
    for (struct producer *producer = first; producer; producer = producer->next) {
        pthread_mutex_lock(&producer->lock);
        retire(producer);
        pthread_mutex_unlock(&producer->lock);
    }
}

// Takes the buffers whose work ends by the deadline out of the list, and says whether a full one stays.
static struct buffer *take_retired(uint64_t deadline, bool only_full, bool *full_left)
{
    struct buffer *taken = NULL;
    struct buffer **tail = &taken;
    *full_left = false;
    pthread_mutex_lock(&list_lock);
    for (struct buffer **link = &retired, *buffer; (buffer = *link);) {
        if (buffer->last_end <= deadline && (buffer->full || !only_full)) {
            *link = buffer->next;
            *tail = buffer;
            tail = &buffer->next;
        } else {
            *full_left |= buffer->full;
            link = &buffer->next;
        }
    }
    pthread_mutex_unlock(&list_lock);
    *tail = NULL;
    return taken;
}

static bool deliver(uint64_t deadline, bool only_full)
{
    bool full_left;
    for (struct buffer *buffer = take_retired(deadline, only_full, &full_left), *next; buffer;
         buffer = next) {
        next = buffer->next;
        records_complete(buffer->records, buffer->used, clock_offset(), buffer->faulted);
        complete_buffer(NULL, 0, buffer->records, buffer->size, buffer->used);
        free(buffer);
    }
    return full_left;
}

static void *run_worker(void *unused)
{
    is_worker = true;
    for (bool full_left = false;;) {
        uint64_t soon = wall_clock() + WORKER_POLL_NS;
        if (full_left)
            sem_timedwait(&wake_worker,
                          &(struct timespec){(time_t)(soon / 1000000000), (long)(soon % 1000000000)});
        else
            sem_wait(&wake_worker);
        uint64_t deadline = atomic_exchange(&flush_deadline, 0);
        full_left = deliver(deadline ? deadline : fake_now(), !deadline);
        if (deadline)
            sem_post(&flush_done);
    }
    return NULL;
}

// The buffer of a thread that ends waits for the next flush.
static void release_producer(void *own)
{
    struct producer *producer = own;
    pthread_mutex_lock(&producer->lock);
    retire(producer);
    pthread_mutex_unlock(&producer->lock);
    pthread_mutex_lock(&list_lock);
    producer->in_use = false;
    pthread_mutex_unlock(&list_lock);
}

static struct producer *own_producer(void)
{
    struct producer *producer = pthread_getspecific(producer_key);
    if (producer)
        return producer;
    pthread_mutex_lock(&list_lock);
    for (producer = producers; producer && producer->in_use;)
        producer = producer->next;
    if (!producer) {
        if (!(producer = calloc(1, sizeof *producer)))
            fake_misuse("out of memory");
        pthread_mutex_init(&producer->lock, NULL);
        producer->next = producers;
        producers = producer;
    }
    producer->in_use = true;
    pthread_mutex_unlock(&list_lock);
    pthread_setspecific(producer_key, producer);
    return producer;
}

static struct buffer *new_buffer(size_t needed)
{
    uint8_t *records = NULL;
    size_t size = 0;
    size_t max_records = 0;
    request_buffer(&records, &size, &max_records);
    if (!records || size < needed) {
        if (FAKE_CUPTI_VERSION < FIRST_VERSION_THAT_TAKES_A_REFUSAL)
            fake_misuse("a buffer request was refused, which crashes this release of CUPTI");
        return NULL;
    }
    struct buffer *buffer = malloc(sizeof *buffer);
    if (!buffer || (uintptr_t)records % 8 != 0)
        fake_misuse("out of memory, or a buffer is not aligned");
    *buffer = (struct buffer){.records = records, .size = size};
    return buffer;
}

static void append(struct producer *producer, const struct fake_work *work)
{
    size_t size = record_size(work->kind);
    if (!producer->buffer && !(producer->buffer = new_buffer(size))) {
        dropped++;
        return;
    }
    struct buffer *buffer = producer->buffer;
    record_write(buffer->records + buffer->used, work);
    buffer->used += size;
    buffer->faulted |= work->faults;
    if (work->end > buffer->last_end)
        buffer->last_end = work->end;
    if (++buffer->count == fake_load(FAKE_buffer_records) ||
        buffer->size - buffer->used < record_size(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) {
        buffer->full = true;
        retire(producer);
        sem_post(&wake_worker);
    }
}

void activity_record(const struct fake_work *work)
{
    static _Thread_local uint64_t kinds_at_launch;
    if (!work->follows)
        kinds_at_launch = atomic_load_explicit(&kinds, memory_order_acquire);
    if (work->node && work->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        records_note_replay(work, kinds_at_launch >> work->kind & 1);
    if (!(kinds_at_launch >> work->kind & 1) || !request_buffer || fake_count_down(FAKE_lose))
        return;
    if (fake_count_down(FAKE_drop)) {
        dropped++;
        return;
    }
    struct fake_work untimed;
    if (fake_count_down(FAKE_zero)) {
        untimed = *work;
        untimed.start = untimed.end = 0;
        work = &untimed;
    }
    struct producer *producer = own_producer();
    pthread_mutex_lock(&producer->lock);
    append(producer, work);
    pthread_mutex_unlock(&producer->lock);
}

static void set_kind(CUpti_ActivityKind kind, bool enabled)
{
    uint64_t bit = UINT64_C(1) << kind;
    uint64_t before = enabled ? atomic_fetch_or(&kinds, bit) : atomic_fetch_and(&kinds, ~bit);
    if (before == (enabled ? 0 : bit))
        fake_add(FAKE_restarts, 1);
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        fake_values[FAKE_kernel_records] = enabled;
}

bool activity_never_ends(void)
{
    retire_all();
    bool is_endless = false;
    pthread_mutex_lock(&list_lock);
    for (const struct buffer *buffer = retired; buffer; buffer = buffer->next)
        is_endless |= buffer->last_end == UINT64_MAX;
    pthread_mutex_unlock(&list_lock);
    return is_endless;
}

void activity_finalize(void)
{
    for (int kind = 0; kind < MAX_KINDS; kind++)
        set_kind(kind, false);
    retire_all();
    bool full_left;
    for (struct buffer *buffer = take_retired(UINT64_MAX, false, &full_left), *next; buffer; buffer = next) {
        next = buffer->next;
        free(buffer);
    }
}

static void start_worker(void)
{
    pthread_key_create(&producer_key, release_producer);
    sem_init(&wake_worker, 0, 0);
    sem_init(&flush_done, 0, 0);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t worker;
    if (pthread_create(&worker, NULL, run_worker, NULL) != 0)
        fake_misuse("no thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_detach(worker);
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CUPTI_ENTER();
    if (!request || !complete)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_once(&once, start_worker);
    // Buffers that are still out go to the new client, whoever gave them.
    complete_buffer = complete;
    request_buffer = request;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
{
    CUPTI_ENTER();
    if (kinds && fake_load(FAKE_guards_clock))
        return CUPTI_ERROR_NOT_COMPATIBLE;
    client_clock = clock;
    return CUPTI_SUCCESS;
}

static CUptiResult switch_kind(CUpti_ActivityKind kind, bool enabled)
{
    CUPTI_ENTER();
    if (enabled && !kinds && fake_is_in_callback())
        fake_misuse("the first record kind was enabled from within a callback, which corrupts the heap");
    if ((int)kind >= MAX_KINDS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    set_kind(kind, enabled);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    return switch_kind(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    return switch_kind(kind, false);
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *size, void *value)
{
    CUPTI_ENTER();
    if (attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER && kinds)
        fake_misuse("the buffer mode was changed while record kinds were enabled");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    CUPTI_ENTER();
    if (!complete_buffer)
        return CUPTI_ERROR_INVALID_OPERATION;
    if (is_worker)
        fake_misuse("a flush from the completion callback never returns");
    pthread_mutex_lock(&flush_lock);
    retire_all();
    flush_deadline = flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED ? UINT64_MAX : fake_now();
    sem_post(&wake_worker);
    while (sem_wait(&flush_done) != 0)
        ;
    pthread_mutex_unlock(&flush_lock);
    fake_add(FAKE_flushes, 1);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    CUPTI_ENTER();
    *count = atomic_exchange(&dropped, 0);
    return CUPTI_SUCCESS;
}
