#include "converters/summary/ledger_file.h"

#include <math.h>

static uint64_t whole(double figure)
{
    return figure < 0x1p63 ? (uint64_t)llround(figure) : INT64_MAX;
}

static Tpagent__Charge **encode_charges(struct tp_summary_writer *writer, const struct tp_charge *charges,
                                        size_t count, size_t *written)
{
    Tpagent__Charge **list = tp_new_array(writer, *written = count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        Tpagent__Charge *to = list[i] = tp_new_message(writer, &tpagent__charge__descriptor);
        const struct tp_charge *from = &charges[i];
        to->cause = from->blame.cause;
        to->inferred = from->blame.inferred != 0;
        to->brief = from->blame.brief != 0;
        to->other_is_launch = from->blame.other_is_launch != 0;
        to->detail = tp_text_id(writer, from->blame.detail);
        to->stack = tp_call_id(writer, from->blame.stack);
        to->other = tp_call_id(writer, from->blame.other);
        to->ns = whole(from->ns);
        to->events = whole(from->events);
        to->bytes = whole(from->bytes);
        to->steps = whole(from->steps);
    }
    return list;
}

static ProtobufCBinaryData encode_figures(struct tp_summary_writer *writer, const struct tp_stats *stats)
{
    if (!stats->count)
        return (ProtobufCBinaryData){0};
    uint8_t *bytes = tp_new_array(writer, tp_stats_packed_limit(stats), 1);
    return (ProtobufCBinaryData){(size_t)(tp_stats_pack(stats, false, bytes) - bytes), bytes};
}

static Tpagent__Ledger *encode_ledger(struct tp_summary_writer *writer, const struct tp_gpu_ledger *ledger)
{
    Tpagent__Ledger *to = tp_new_message(writer, &tpagent__ledger__descriptor);
    to->device = ledger->device;
    to->durations = encode_figures(writer, &ledger->durations);
    to->interludes = encode_figures(writer, &ledger->interludes);
    to->accounted = ledger->accounted;
    to->runs = ledger->runs;
    to->hidden_ns = ledger->hidden_ns;
    to->ns = (uint64_t *)ledger->ns;
    to->n_ns = TP_ENTRIES;
    to->charges =
        encode_charges(writer, ledger->charges.rows.items, ledger->charges.rows.count, &to->n_charges);
    to->slowest = tp_new_array(writer, ledger->slow_count, sizeof(void *));
    for (const struct tp_slow_step *from = ledger->slowest; to->n_slowest < ledger->slow_count; from++) {
        Tpagent__SlowStep *step = to->slowest[to->n_slowest++] =
            tp_new_message(writer, &tpagent__slow_step__descriptor);
        step->number = from->number;
        step->start_ns = from->start_ns;
        step->runs = from->runs;
        step->ns = (uint64_t *)from->ns;
        step->n_ns = TP_ENTRIES;
        step->excesses = encode_charges(writer, from->excesses, from->excess_count, &step->n_excesses);
    }
    return to;
}

Tpagent__Steps *tp_steps_encode(struct tp_summary_writer *writer, const struct tp_process_steps *steps)
{
    if (!steps->sought)
        return NULL;
    Tpagent__Steps *to = tp_new_message(writer, &tpagent__steps__descriptor);
    to->source = steps->source;
    to->opener = tp_text_id(writer, steps->opener);
    to->stack = tp_call_id(writer, steps->stack);
    to->warm_up = steps->warm_up;
    to->steady = steps->steady;
    to->probed = steps->probed;
    to->all_probed = steps->all_probed;
    to->ledgers = tp_new_array(writer, steps->ledgers.count, sizeof(void *));
    for (; to->n_ledgers < steps->ledgers.count; to->n_ledgers++)
        to->ledgers[to->n_ledgers] = encode_ledger(writer, &steps->ledgers.items[to->n_ledgers]);
    to->calls = encode_charges(writer, steps->calls.rows.items, steps->calls.rows.count, &to->n_calls);
    to->call_steps = steps->call_steps;
    to->sample = steps->sample;
    to->sample_period_ns = steps->sample_period_ns;
    return to;
}

static struct tp_charge decode_charge(struct tp_summary_reader *reader, const Tpagent__Charge *from)
{
    return (struct tp_charge){
        // A newer format may have more causes of idle time.
        .blame = {.cause = (unsigned)from->cause < TP_CAUSES ? from->cause : TPAGENT__CAUSE__CAUSE_UNKNOWN,
                  .inferred = from->inferred != 0,
                  .brief = from->brief != 0,
                  .other_is_launch = from->other_is_launch != 0,
                  .detail = tp_look_up(reader, &reader->texts, from->detail),
                  .stack = tp_look_up(reader, &reader->calls, from->stack),
                  .other = tp_look_up(reader, &reader->calls, from->other)},
        .ns = (double)from->ns,
        .events = (double)from->events,
        .bytes = (double)from->bytes,
        .steps = (double)from->steps};
}

static void decode_figures(struct tp_summary_reader *reader, ProtobufCBinaryData from, struct tp_stats *stats)
{
    if (from.len)
        reader->malformed |=
            tp_stats_unpack(stats, false, from.data, from.data + from.len) != from.data + from.len;
}

static void decode_entries(struct tp_summary_reader *reader, const uint64_t *from, size_t count, uint64_t *ns)
{
    reader->malformed |= count != TP_ENTRIES;
    for (size_t i = 0; i < TP_MIN(count, (size_t)TP_ENTRIES); i++)
        ns[i] = from[i];
}

static void decode_ledger(struct tp_summary_reader *reader, const Tpagent__Ledger *from,
                          struct tp_gpu_ledger *ledger)
{
    ledger->device = from->device;
    decode_figures(reader, from->durations, &ledger->durations);
    decode_figures(reader, from->interludes, &ledger->interludes);
    ledger->accounted = from->accounted;
    ledger->runs = from->runs;
    ledger->hidden_ns = from->hidden_ns;
    decode_entries(reader, from->ns, from->n_ns, ledger->ns);
    for (size_t i = 0; i < from->n_charges; i++)
        TP_PUSH(ledger->charges.rows, decode_charge(reader, from->charges[i]));
    ledger->slow_count = TP_MIN(from->n_slowest, (size_t)TP_KEPT_SLOW_STEPS);
    for (size_t i = 0; i < ledger->slow_count; i++) {
        const Tpagent__SlowStep *step = from->slowest[i];
        struct tp_slow_step *to = &ledger->slowest[i];
        *to = (struct tp_slow_step){.number = step->number, .start_ns = step->start_ns, .runs = step->runs};
        decode_entries(reader, step->ns, step->n_ns, to->ns);
        for (; to->excess_count < TP_MIN(step->n_excesses, (size_t)TP_KEPT_EXCESSES); to->excess_count++)
            to->excesses[to->excess_count] = decode_charge(reader, step->excesses[to->excess_count]);
    }
}

void tp_steps_decode(struct tp_summary_reader *reader, const Tpagent__Steps *from,
                     struct tp_process_steps *steps)
{
    if (!from)
        return;
    *steps = (struct tp_process_steps){.sought = true,
                                       .source = (unsigned)from->source < TP_STEP_SOURCES
                                                     ? from->source
                                                     : TPAGENT__STEP_SOURCE__STEP_SOURCE_LAUNCHES,
                                       .opener = tp_look_up(reader, &reader->texts, from->opener),
                                       .stack = tp_look_up(reader, &reader->calls, from->stack),
                                       .warm_up = from->warm_up,
                                       .steady = from->steady,
                                       .probed = from->probed,
                                       .all_probed = from->all_probed,
                                       .call_steps = from->call_steps,
                                       .sample = from->sample,
                                       .sample_period_ns = from->sample_period_ns};
    reader->malformed |= from->n_ledgers > TP_MAX_SUMMARY_DEVICES + 1;
    for (size_t i = 0; i < from->n_ledgers && !reader->malformed; i++)
        decode_ledger(reader, from->ledgers[i], TP_APPEND(steps->ledgers));
    for (size_t i = 0; i < from->n_calls; i++)
        TP_PUSH(steps->calls.rows, decode_charge(reader, from->calls[i]));
}
