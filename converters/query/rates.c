#include "converters/query/rates.h"

#include "converters/knowledge/kinds.h"
#include "converters/util/temporary.h"
#include "converters/util/units.h"

// The L2 cache is about this many times as fast as memory. A kernel that seems faster still touches only a
// part of its tensors.
#define CACHE_OVER_MEMORY 2.0

// The kernels of one of PyTorch's own operators share its work. Any other row has that of its kernel's own
// arguments, which says nothing of the kernels beside it.
static bool shares_work(const struct tp_key *key)
{
    return key->inputs && key->op && tp_bare_operator(key->op) != key->op;
}

static struct tp_key by_call(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return tp_key_by(&row->key, shares_work(&row->key) ? ~TP_BY(kernel) : TP_BY_ALL);
}

// The cache can spare a call the reading of what it held before, and the writing of what it holds after.
static bool could_move(const struct tp_measures *call, const struct tp_gpu_peak *peak, double cache_bytes)
{
    double through_memory = 1e3 * peak->terabytes * call->ns;
    return call->bytes <= fmin(through_memory + 2 * cache_bytes, CACHE_OVER_MEMORY * through_memory);
}

// call has the sums of all kernels of the row's operator. The row gets its share of their work, by time.
static void derive_effort(struct tp_row *row, const struct tp_measures *call, const struct tp_gpu_peak *peak)
{
    struct tp_measures *own = &row->sum;
    double share = call->ns > 0 ? own->ns / call->ns : 0;
    own->flops = share * call->flops;
    own->masked_flops = share * call->masked_flops;
    // Over all the calls.
    double cache_bytes =
        peak ? 0x1p20 * peak->cache_megabytes * (shares_work(&row->key) ? call->calls : call->count) : 0;
    own->bytes = !peak || could_move(call, peak, cache_bytes) ? share * call->bytes : 0;
    struct tp_effort memory = {own->bytes, own->ns, peak ? own->bytes / (1e3 * peak->terabytes) : NAN};
    own->unexplained_ns = memory.at_peak_ns > own->ns && call->bytes > cache_bytes ? own->ns : 0;
    if (own->flops <= 0) {
        own->memory = own->bytes > 0 ? memory : own->memory;
        return;
    }
    // A row that has given up its inputs may hold only some of the kernels that did its work.
    const struct tp_facts *inputs = row->key.inputs;
    if (!inputs)
        return;
    // A bias comes first, and may be of another type than the operands.
    double peak_flops = tp_peak_flops(peak, inputs->items[inputs->count > 1].value);
    double flops = own->flops - own->masked_flops;
    struct tp_effort arithmetic = {flops, own->ns, peak_flops > 0 ? 1e9 * flops / peak_flops : NAN};
    // The kernel does less than was counted, as Winograd's convolution does, or does it in a narrower type.
    if (arithmetic.at_peak_ns > own->ns)
        return;
    own->products = arithmetic;
    if (memory.at_peak_ns > arithmetic.at_peak_ns)
        own->memory = memory;
    else
        own->arithmetic = arithmetic;
}

void tp_derive_efforts(struct tp_table *rows, const struct tp_gpu_peak *peak)
{
    TP_SCOPED(tp_table) calls = tp_table_group(rows, NULL, by_call);
    TP_EACH(row, rows->rows) {
        struct tp_key call = by_call(NULL, row);
        derive_effort(row, &tp_table_row(&calls, &call)->sum, peak);
    }
}

struct tp_measures tp_effort_of_moving(struct tp_measures runs, const struct tp_gpu_peak *peak)
{
    struct tp_row row = {.sum = runs};
    derive_effort(&row, &runs, peak);
    return row.sum;
}

static struct tp_rate rate_of(struct tp_effort effort, bool of_memory)
{
    if (!(effort.amount > 0 && effort.ns > 0))
        return (struct tp_rate){.of_memory = of_memory, .of_peak = NAN};
    bool cached = of_memory && effort.at_peak_ns > effort.ns;
    return (struct tp_rate){of_memory, 1e9 * effort.amount / effort.ns,
                            cached ? NAN : effort.at_peak_ns / effort.ns, cached, effort.ns};
}

struct tp_rate tp_flop_rate(const struct tp_measures *sum)
{
    return rate_of(sum->products, false);
}

struct tp_rate tp_byte_rate(const struct tp_measures *sum)
{
    bool is_doubtful = sum->memory.at_peak_ns > sum->memory.ns && sum->unexplained_ns > 0;
    return rate_of(is_doubtful ? (struct tp_effort){0} : sum->memory, true);
}

struct tp_rate tp_limiting_rate(const struct tp_measures *sum)
{
    return sum->memory.ns > sum->arithmetic.ns ? tp_byte_rate(sum) : rate_of(sum->arithmetic, false);
}

bool tp_memory_limits_products(const struct tp_measures *sum)
{
    return sum->products.ns > 2 * sum->arithmetic.ns;
}

const char *tp_rate_text(struct tp_rate rate)
{
    return tp_text("%s", tp_amount_figure(rate.per_second, rate.of_memory ? "B/s" : "FLOP/s").text);
}

const Tpagent__Device *tp_process_gpu(const struct tp_process_summary *process)
{
    const Tpagent__Device *found = NULL;
    TP_EACH(device, process->devices) {
        const Tpagent__Device *gpu = tp_header_device(process->header, device->index);
        if (!gpu || (found && strcmp(gpu->model, found->model) != 0))
            return NULL;
        found = gpu;
    }
    return found;
}

const Tpagent__Device *tp_summary_gpu(const struct tp_summary *summary)
{
    const Tpagent__Device *found = NULL;
    TP_EACH(process, summary->processes) {
        if (!(*process)->devices.count)
            continue;
        const Tpagent__Device *gpu = tp_process_gpu(*process);
        if (!gpu || (found && strcmp(gpu->model, found->model) != 0))
            return NULL;
        found = gpu;
    }
    return found;
}
