#include "agent/sources/cupti/lines/cubins.h"

#include "agent/core/channel/queue.h"
#include "agent/core/hash_table.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "proto/format_limits.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MAX_CUBINS = 1 << 16,
};

static struct {
    pthread_mutex_t lock;
    struct tp_hash_table by_checksum;
} cubins = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool has_line_information(struct tp_image cubin)
{
    static const char section[] = ".debug_line";
    return memmem(cubin.data, cubin.size, section, sizeof section);
}

void tp_sampled_cubin_add(uint64_t checksum, struct tp_image image)
{
    struct tp_sampled_cubin *cubin = malloc(sizeof *cubin);
    if (!cubin)
        return;
    tp_content_hash(image.data, image.size, cubin->hash);
    cubin->stored_size = has_line_information(image) ? image.size : 0;
    pthread_mutex_lock(&cubins.lock);
    bool is_new = cubins.by_checksum.count < MAX_CUBINS &&
                  !tp_hash_table_get(&cubins.by_checksum, checksum) &&
                  tp_hash_table_put(&cubins.by_checksum, checksum, cubin);
    pthread_mutex_unlock(&cubins.lock);
    if (!is_new)
        free(cubin);
    else if (cubin->stored_size &&
             (image.size > TP_MAX_BLOB_BYTES || !tp_send(TP_MESSAGE_BLOB, 0, image.data, image.size)))
        tp_add_relaxed(&tp_lost.blobs, 1);
}

const struct tp_sampled_cubin *tp_sampled_cubin(uint64_t checksum)
{
    static const struct tp_sampled_cubin unknown;
    pthread_mutex_lock(&cubins.lock);
    const struct tp_sampled_cubin *cubin = tp_hash_table_get(&cubins.by_checksum, checksum);
    pthread_mutex_unlock(&cubins.lock);
    return cubin ? cubin : &unknown;
}
