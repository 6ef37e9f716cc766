#include "agent/context/ranges.h"

#include "agent/context/step_marks.h"
#include "agent/core/channel/queue.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"
#include "proto/hash.h"

enum {
    MAX_OPEN_RANGES = 128,
    // A process that uses NVTX but never CUDA has no writer to drain them.
    MAX_SPANS_BEFORE_START = 4096,
};

// The text stays with the thread, so a range is only sent to the writer once something is recorded in it.
struct open_range {
    uint64_t key;
    uint64_t name_hash;
    uint64_t start_ns;
    const char *domain;
    size_t text_offset;
};

struct nesting {
    struct tp_bytes ranges;
    struct tp_bytes texts;
    uint32_t over_limit;
};

static void release_nesting(void *part)
{
    struct nesting *nesting = part;
    tp_bytes_free(&nesting->ranges);
    tp_bytes_free(&nesting->texts);
    nesting->over_limit = 0;
}

TP_THREAD_PART(nesting_of, struct nesting, release_nesting)

static struct open_range *open_ranges(struct tp_thread *thread)
{
    return (struct open_range *)nesting_of(thread)->ranges.data;
}

static size_t depth_of(struct tp_thread *thread)
{
    return nesting_of(thread)->ranges.size / sizeof(struct open_range);
}

static uint64_t key_at_depth(struct tp_thread *thread, size_t depth)
{
    return depth ? open_ranges(thread)[depth - 1].key : 0;
}

static uint64_t hash_name(struct tp_range_name name)
{
    return tp_mix(XXH3_64bits(name.text, strlen(name.text)), (uintptr_t)name.domain);
}

static uint64_t define_range(uint64_t parent, uint64_t name_hash, struct tp_range_name name)
{
    uint64_t key = tp_mix(parent, name_hash);
    if (tp_is_defined(key))
        return key;
    struct tp_bytes message = {0};
    tp_bytes_append(&message, &parent, sizeof parent);
    tp_bytes_append_text(&message, name.domain);
    tp_bytes_append_text(&message, name.text);
    key = tp_define_once(TP_MESSAGE_RANGE, key, &message);
    tp_bytes_free(&message);
    return key;
}

// Defines the outermost depth open ranges, and returns the last one's key.
static uint64_t define_open_ranges(struct tp_thread *thread, size_t depth)
{
    size_t known = depth;
    while (known > 0 && !tp_is_defined(key_at_depth(thread, known)))
        known--;
    for (; known < depth; known++) {
        const struct open_range *range = &open_ranges(thread)[known];
        struct tp_range_name name = {range->domain,
                                     (const char *)nesting_of(thread)->texts.data + range->text_offset};
        if (!define_range(key_at_depth(thread, known), range->name_hash, name))
            return 0;
    }
    return key_at_depth(thread, depth);
}

uint64_t tp_current_range(struct tp_thread *thread)
{
    return define_open_ranges(thread, depth_of(thread));
}

static bool spans_are_wanted(void)
{
    static _Atomic uint64_t spans_before_start;
    enum tp_mode mode = tp_mode_of(tp_mode_word());
    if (mode != TP_MODE_NOT_STARTED)
        return mode == TP_MODE_RECORD;
    if (atomic_fetch_add(&spans_before_start, 1) < MAX_SPANS_BEFORE_START)
        return true;
    tp_add_relaxed(&tp_lost.spans, 1);
    return false;
}

static void record_span(struct tp_thread *thread, struct tp_span_record span)
{
    span.record = (struct tp_record){sizeof span, TP_RECORD_SPAN};
    span.end_ns = tp_now();
    span.start_ns = span.start_ns ? span.start_ns : span.end_ns;
    span.thread = span.thread ? span.thread : thread->id;
    if (!span.range || !tp_chunks_append(&thread->cursor, &span.record))
        tp_add_relaxed(&tp_lost.spans, 1);
}

void tp_range_push(struct tp_thread *thread, struct tp_range_name name)
{
    size_t depth = depth_of(thread);
    if (nesting_of(thread)->over_limit || depth == MAX_OPEN_RANGES ||
        !tp_bytes_reserve(&nesting_of(thread)->ranges, sizeof(struct open_range)) ||
        !tp_bytes_reserve(&nesting_of(thread)->texts, strlen(name.text) + 1)) {
        nesting_of(thread)->over_limit++;
        tp_add_relaxed(&tp_lost.spans, 1);
        return;
    }
    uint64_t name_hash = hash_name(name);
    struct open_range range = {tp_mix(key_at_depth(thread, depth), name_hash), name_hash, tp_now(),
                               name.domain, nesting_of(thread)->texts.size};
    tp_bytes_append(&nesting_of(thread)->ranges, &range, sizeof range);
    tp_bytes_append_text(&nesting_of(thread)->texts, name.text);
}

// Domains nest independently, so the range that ends need not be the innermost.
static void remove_range(struct tp_thread *thread, size_t index)
{
    struct open_range *ranges = open_ranges(thread);
    struct tp_bytes *texts = &nesting_of(thread)->texts;
    uint8_t *text = texts->data + ranges[index].text_offset;
    size_t text_size = strlen((const char *)text) + 1;
    texts->size -= text_size;
    memmove(text, text + text_size, texts->size - ranges[index].text_offset);
    nesting_of(thread)->ranges.size -= sizeof *ranges;
    for (size_t i = index; i < depth_of(thread); i++) {
        ranges[i] = ranges[i + 1];
        ranges[i].text_offset -= text_size;
        ranges[i].key = tp_mix(key_at_depth(thread, i), ranges[i].name_hash);
    }
}

void tp_range_pop(struct tp_thread *thread, const char *domain)
{
    if (nesting_of(thread)->over_limit) {
        nesting_of(thread)->over_limit--;
        return;
    }
    size_t depth = depth_of(thread);
    while (depth > 0 && open_ranges(thread)[depth - 1].domain != domain)
        depth--;
    if (depth == 0)
        return;
    if (spans_are_wanted())
        record_span(thread, (struct tp_span_record){.range = define_open_ranges(thread, depth),
                                                    .start_ns = open_ranges(thread)[depth - 1].start_ns,
                                                    .kind = TPAGENT__SPAN_KIND__SPAN_KIND_PUSH_POP});
    const struct open_range *range = &open_ranges(thread)[depth - 1];
    tp_mark_range_if_step(thread, (const char *)nesting_of(thread)->texts.data + range->text_offset,
                          range->start_ns);
    remove_range(thread, depth - 1);
}

void tp_range_mark(struct tp_thread *thread, struct tp_range_name name)
{
    if (spans_are_wanted())
        record_span(thread, (struct tp_span_record){
                                .range = define_range(tp_current_range(thread), hash_name(name), name),
                                .kind = TPAGENT__SPAN_KIND__SPAN_KIND_MARK});
}

void tp_range_end(struct tp_thread *thread, struct tp_range_name name, uint32_t first_thread,
                  uint64_t start_ns)
{
    if (spans_are_wanted())
        record_span(thread, (struct tp_span_record){.range = define_range(0, hash_name(name), name),
                                                    .thread = first_thread,
                                                    .start_ns = start_ns,
                                                    .kind = TPAGENT__SPAN_KIND__SPAN_KIND_START_END});
    tp_mark_range_if_step(thread, name.text, start_ns);
}
