#include "converters/knowledge/model_input.h"

#include "converters/util/memory.h"

static const struct layer {
    const char *name;
    size_t position;
    // With fewer dimensions it has no batch. 0 where samples and their tokens may have been flattened into
    // one.
    size_t batched_rank;
} layers[] = {{"aten::embedding", 1, 2}, {"aten::convolution", 0, 3}, {"aten::linear", 0, 2},
              {"aten::matmul", 0, 0},    {"aten::addmm", 1, 0},       {"aten::mm", 0, 0}};

static const struct layer *layer_named(const char *name)
{
    TP_EACH_IN(layer, layers, TP_COUNT(layers))
        if (strcmp(name, layer->name) == 0)
            return layer;
    return NULL;
}

const Tpagent__Tensor *tp_data_input(const char *name, const Tpagent__Arguments *inputs)
{
    const struct layer *layer = layer_named(name);
    if (!layer || layer->position >= inputs->n_values)
        return NULL;
    const Tpagent__Value *value = inputs->values[layer->position];
    return value->kind_case == TPAGENT__VALUE__KIND_TENSOR ? value->tensor : NULL;
}

uint32_t tp_samples_in(const char *name, const Tpagent__Tensor *input)
{
    size_t rank = layer_named(name)->batched_rank;
    return rank && input->n_shape >= rank ? (uint32_t)input->shape[0] : 0;
}
