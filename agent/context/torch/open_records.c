#include "agent/context/torch/open_records.h"

#include "agent/context/torch/inputs.h"
#include "agent/context/torch/recompiles.h"

enum {
    MAX_NAME_BYTES = 512,
    ADDRESS_BITS = 48,
};

// A record_function can end on another thread than its own, as in a generator or a future's callback. Its own
// thread finds it here, before that can open another record at the same address.
static struct {
    _Atomic uint32_t taken;
    // Only says that some slot has changed: writers need not finish in the order in which they took theirs.
    _Atomic uint32_t written;
    // An address, and above it the lap in which the slot was taken, since addresses come again.
    _Atomic uint64_t slots[TP_KEPT_STRAYS];
} strays;

static atomic_bool has_run_backward;

static uint64_t address_in(uint64_t word)
{
    return word % (1ULL << ADDRESS_BITS);
}

static bool remove_record(struct tp_open_records *open, uint64_t address, struct tp_open_record *removed)
{
    size_t count = tp_open_record_count(open);
    size_t index = count;
    while (index > 0 && address_in((uintptr_t)tp_open_record_at(open, index - 1)->record) != address)
        index--;
    if (index-- == 0)
        return false;
    // It need not be the innermost: nothing makes record_functions nest.
    *removed = *tp_open_record_at(open, index);
    uint8_t *text = open->texts.data + removed->offset;
    open->texts.size -= removed->size;
    memmove(text, text + removed->size, open->texts.size - removed->offset);
    for (; index + 1 < count; index++) {
        *tp_open_record_at(open, index) = *tp_open_record_at(open, index + 1);
        tp_open_record_at(open, index)->offset -= removed->size;
    }
    open->records.size -= sizeof *removed;
    return true;
}

struct tp_open_record *tp_innermost_record(struct tp_open_records *open)
{
    // Pairs with the release in tp_open_records_end.
    uint32_t written = tp_load_acquire(&strays.written);
    for (size_t i = 0; written != open->strays_written && i < TP_KEPT_STRAYS; i++) {
        uint64_t slot = tp_load_relaxed(&strays.slots[i]);
        if (slot != open->strays_seen[i])
            remove_record(open, address_in(slot), &(struct tp_open_record){0});
        open->strays_seen[i] = slot;
    }
    open->strays_written = written;
    size_t count = tp_open_record_count(open);
    return count ? tp_open_record_at(open, count - 1) : NULL;
}

struct tp_open_record tp_open_records_end(struct tp_open_records *open, const struct tp_torch_record *record)
{
    struct tp_open_record removed = {0};
    uint64_t address = address_in((uintptr_t)record);
    if (!remove_record(open, address, &removed)) {
        uint64_t turn = atomic_fetch_add(&strays.taken, 1);
        tp_store_relaxed(&strays.slots[turn % TP_KEPT_STRAYS],
                         turn / TP_KEPT_STRAYS << ADDRESS_BITS | address);
        atomic_fetch_add_explicit(&strays.written, 1, memory_order_release);
    }
    return removed;
}

Tpagent__ScopePhase tp_phase_inside(const struct tp_open_record *outer, unsigned frames)
{
    // Operators can be turned on in the middle of a backward node.
    Tpagent__ScopePhase phase = outer ? outer->phase : TP_SCOPE_PHASE(UNKNOWN);
    if (phase == TP_SCOPE_PHASE(UNKNOWN) && tp_libtorch.graph_task() != -1)
        return TP_SCOPE_PHASE(BACKWARD);
    bool is_in_operator = outer && outer->kind == TP_SCOPE_KIND(OPERATOR);
    // Every kind of checkpointing turns gradients on, which the backward pass has off, to run the forward
    // again.
    if (phase == TP_SCOPE_PHASE(BACKWARD) && !is_in_operator && !outer->is_grad_enabled &&
        tp_libtorch.is_grad_enabled())
        return TP_SCOPE_PHASE(RECOMPUTATION);
    // An optimizer's closure runs the model.
    if (phase == TP_SCOPE_PHASE(OPTIMIZER) && outer->kind == TP_SCOPE_KIND(USER) &&
        tp_libtorch.is_grad_enabled() && frames > outer->frames_outside)
        return TP_SCOPE_PHASE(FORWARD);
    // In training, work without gradients and outside the model is such as clipping or averaging weights.
    if (phase == TP_SCOPE_PHASE(UNKNOWN) && !is_in_operator &&
        (frames || tp_libtorch.is_grad_enabled() || !tp_load_relaxed(&has_run_backward)))
        return TP_SCOPE_PHASE(FORWARD);
    return phase;
}

// Sets the kind and phase, and returns the name without the words that gave its kind.
static const char *classify(struct tp_open_record *entry, const struct tp_open_record *outer)
{
    static const char node_prefix[] = "autograd::engine::evaluate_function: ";
    static const char region_prefix[] = "Torch-Compiled Region: ";
    const char *name = tp_libtorch.name(entry->record);
    entry->phase = tp_phase_inside(outer, entry->frames_outside);
    if (tp_torch_kind_of(entry->record) == TP_TORCH_USER_SCOPE) {
        entry->kind = TP_SCOPE_KIND(USER);
        if (tp_starts_with(name, "Optimizer.step#") || tp_starts_with(name, "Optimizer.zero_grad#"))
            entry->phase = TP_SCOPE_PHASE(OPTIMIZER);
        // A scope around a whole step has no phase to hand down.
        else if (!outer || outer->phase == TP_SCOPE_PHASE(UNKNOWN))
            entry->phase = TP_SCOPE_PHASE(UNKNOWN);
    } else if (tp_starts_with(name, node_prefix)) {
        entry->kind = TP_SCOPE_KIND(BACKWARD_NODE);
        entry->phase = TP_SCOPE_PHASE(BACKWARD);
        tp_store_relaxed(&has_run_backward, true);
        name += sizeof node_prefix - 1;
    } else if (tp_starts_with(name, region_prefix)) {
        entry->kind = TP_SCOPE_KIND(COMPILED_REGION);
        name += sizeof region_prefix - 1;
        tp_note_compiled_region(name);
    } else {
        entry->kind = TP_SCOPE_KIND(OPERATOR);
    }
    return name;
}

struct tp_open_record *tp_open_records_push(struct tp_open_records *open,
                                            const struct tp_torch_record *record,
                                            const tp_py_frame *innermost_frame, unsigned frames_outside)
{
    const struct tp_open_record *outer = tp_innermost_record(open);
    struct tp_open_record entry = {.record = record,
                                   .serial = ++open->serial,
                                   .is_grad_enabled = tp_libtorch.is_grad_enabled(),
                                   .innermost_frame = innermost_frame,
                                   .frames_outside = frames_outside,
                                   .offset = open->texts.size};
    const char *name = classify(&entry, outer);
    tp_bytes_append(&open->texts, name, strnlen(name, MAX_NAME_BYTES));
    tp_bytes_append_text(&open->texts, "");
    if (entry.kind == TP_SCOPE_KIND(OPERATOR))
        tp_torch_append_inputs(&open->texts, tp_torch_inputs_of(record));
    entry.size = open->texts.size - entry.offset;
    bool has_room = !open->texts.failed && tp_open_record_count(open) < TP_MAX_OPEN_RECORDS;
    struct tp_open_record *pushed = has_room ? tp_bytes_extend(&open->records, sizeof entry) : NULL;
    if (pushed)
        return memcpy(pushed, &entry, sizeof entry);
    open->texts.size = entry.offset;
    open->texts.failed = false;
    return NULL;
}

void tp_open_records_free(struct tp_open_records *open)
{
    tp_bytes_free(&open->records);
    tp_bytes_free(&open->texts);
}
