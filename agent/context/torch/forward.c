#include "agent/context/torch/forward.h"

#include <pthread.h>

enum {
    // A transformer layer makes about 100 nodes.
    KEPT_OPERATORS = 1 << 15,
    // Each thread counts from 0, so their runs of slots start apart.
    THREAD_SPACING = 12347,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct slot {
    struct tp_torch_sequence sequence;
    struct tp_forward_operator forward;
} slots[KEPT_OPERATORS];

static struct slot *slot_of(struct tp_torch_sequence sequence)
{
    return &slots[(sequence.thread * THREAD_SPACING + (uint64_t)sequence.number) % KEPT_OPERATORS];
}

void tp_forward_remember(struct tp_torch_sequence sequence, struct tp_forward_operator forward)
{
    pthread_mutex_lock(&lock);
    *slot_of(sequence) = (struct slot){sequence, forward};
    pthread_mutex_unlock(&lock);
}

struct tp_forward_operator tp_forward_operator_of(struct tp_torch_sequence sequence)
{
    pthread_mutex_lock(&lock);
    struct slot slot = *slot_of(sequence);
    pthread_mutex_unlock(&lock);
    bool is_same = slot.sequence.thread == sequence.thread && slot.sequence.number == sequence.number;
    return is_same ? slot.forward : (struct tp_forward_operator){0};
}
