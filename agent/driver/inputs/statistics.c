#include "agent/driver/inputs/statistics.h"

#include <math.h>

enum {
    BLOCK = 1024,
};

// A float of at most 16 bits. Those without infinities have one NaN: all ones.
static inline double small_float(unsigned bits, unsigned exponent_bits, unsigned fraction_bits,
                                 bool has_infinity)
{
    unsigned top = (1U << exponent_bits) - 1;
    unsigned fraction = bits & ((1U << fraction_bits) - 1);
    unsigned exponent = bits >> fraction_bits & top;
    double sign = bits >> (exponent_bits + fraction_bits) ? -1 : 1;
    if (exponent == top && (has_infinity || fraction == (1U << fraction_bits) - 1))
        return fraction ? NAN : sign * INFINITY;
    uint64_t scale_bits = (uint64_t)(1023 + (exponent ? exponent : 1) - top / 2 - fraction_bits) << 52;
    double scale;
    memcpy(&scale, &scale_bits, sizeof scale);
    return sign * (exponent ? fraction | 1U << fraction_bits : fraction) * scale;
}

#define TYPES(X)                                                                                             \
    X(float64, double, value)                                                                                \
    X(float32, float, value)                                                                                 \
    X(float16, uint16_t, small_float(value, 5, 10, true))                                                    \
    X(bfloat16, uint16_t, small_float(value, 8, 7, true))                                                    \
    X(float8_e4m3fn, uint8_t, small_float(value, 4, 3, false))                                               \
    X(float8_e5m2, uint8_t, small_float(value, 5, 2, true))                                                  \
    X(int64, int64_t, value)                                                                                 \
    X(int32, int32_t, value)                                                                                 \
    X(int16, int16_t, value)                                                                                 \
    X(int8, int8_t, value)                                                                                   \
    X(uint64, uint64_t, value)                                                                               \
    X(uint32, uint32_t, value)                                                                               \
    X(uint16, uint16_t, value)                                                                               \
    X(uint8, uint8_t, value)                                                                                 \
    X(bool, uint8_t, value != 0)

typedef void decoder(const void *memory, int64_t first, int64_t stride, int64_t count, double *out);

#define DEFINE_DECODER(name, Type, expression)                                                               \
    static void decode_##name(const void *memory, int64_t first, int64_t stride, int64_t count, double *out) \
    {                                                                                                        \
        for (int64_t i = 0; i < count; i++) {                                                                \
            Type value = ((const Type *)memory)[first + i * stride];                                         \
            out[i] = (double)(expression);                                                                   \
        }                                                                                                    \
    }
TYPES(DEFINE_DECODER)

static decoder *decoder_of(const struct tp_input_tensor *tensor)
{
#define MATCH(name, Type, expression) {"torch." #name, sizeof(Type), decode_##name},
    static const struct {
        const char *dtype;
        size_t size;
        decoder *decode;
    } types[] = {TYPES(MATCH)};
    for (size_t i = 0; i < TP_COUNT(types); i++)
        if (strcmp(tensor->dtype, types[i].dtype) == 0 && tensor->element_size == types[i].size)
            return types[i].decode;
    return NULL;
}

uint64_t tp_tensor_extent(const struct tp_input_tensor *tensor)
{
    uint64_t elements = 1;
    bool overflows = false;
    for (uint32_t i = 0; i < tensor->dimensions; i++) {
        uint64_t reach;
        if (tensor->shape[i] == 0)
            return 0;
        overflows |= tensor->strides[i] < 0 ||
                     __builtin_mul_overflow(tensor->shape[i] - 1, tensor->strides[i], &reach) ||
                     __builtin_add_overflow(elements, reach, &elements);
    }
    return overflows || __builtin_mul_overflow(elements, tensor->element_size, &elements) ? UINT64_MAX
                                                                                          : elements;
}

struct moments {
    double count;
    double mean;
    // The sum of squared distances from the mean.
    double squares;
    // Unlike the mean, it keeps an infinity.
    double sum;
    double min;
    double max;
    bool has_nan;
};

// Merges by Chan's formula, which stays exact where the mean is far larger than the deviation.
static void add_block(struct moments *all, const double *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += values[i];
        all->min = values[i] < all->min ? values[i] : all->min;
        all->max = values[i] > all->max ? values[i] : all->max;
        all->has_nan |= isnan(values[i]) != 0;
    }
    double size = (double)count;
    double mean = sum / size;
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    double shift = mean - all->mean;
    all->squares += squares + shift * shift * all->count * size / (all->count + size);
    all->count += size;
    all->mean += shift * size / all->count;
    all->sum += sum;
}

struct axis {
    int64_t size;
    int64_t stride;
};

// The order of elements does not matter, so this gives the axes by rising stride, without those that only
// repeat. Returns their number, at least 1.
static size_t distinct_axes(const struct tp_input_tensor *tensor, struct axis *axes, double *repeats)
{
    size_t count = 0;
    axes[0] = (struct axis){1, 1};
    *repeats = 1;
    for (uint32_t i = 0; i < tensor->dimensions; i++) {
        if (tensor->shape[i] == 1 || tensor->strides[i] == 0) {
            *repeats *= (double)tensor->shape[i];
            continue;
        }
        size_t at = count++;
        for (; at > 0 && axes[at - 1].stride > tensor->strides[i]; at--)
            axes[at] = axes[at - 1];
        axes[at] = (struct axis){tensor->shape[i], tensor->strides[i]};
    }
    return tp_max(count, 1);
}

bool tp_tensor_statistics(const struct tp_input_tensor *tensor, const void *memory,
                          Tpagent__TensorStatistics *statistics)
{
    decoder *decode = decoder_of(tensor);
    if (!decode)
        return false;
    struct axis axes[TP_MAX_INPUT_DIMENSIONS];
    double repeats;
    size_t axis_count = distinct_axes(tensor, axes, &repeats);
    struct moments all = {.min = INFINITY, .max = -INFINITY};
    int64_t index[TP_MAX_INPUT_DIMENSIONS] = {0};
    int64_t row = 0;
    for (size_t carry = 0; carry < axis_count;) {
        for (int64_t done = 0; done < axes[0].size; done += BLOCK) {
            double values[BLOCK];
            int64_t count = (int64_t)tp_min(BLOCK, (uint64_t)(axes[0].size - done));
            decode(memory, row + done * axes[0].stride, axes[0].stride, count, values);
            add_block(&all, values, count);
        }
        for (carry = 1; carry < axis_count; carry++) {
            row += axes[carry].stride;
            if (++index[carry] < axes[carry].size)
                break;
            row -= index[carry] * axes[carry].stride;
            index[carry] = 0;
        }
    }
    statistics->min = all.has_nan ? NAN : all.min;
    statistics->max = all.has_nan ? NAN : all.max;
    statistics->mean = all.sum / all.count;
    statistics->variance = all.squares * repeats / (all.count * repeats - 1);
    return true;
}
