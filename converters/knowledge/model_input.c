#include "converters/knowledge/model_input.h"

#include "converters/util/base.h"

static const struct {
    const char *name;
    size_t position;
} layers[] = {{"aten::embedding", 1}, {"aten::convolution", 0}, {"aten::linear", 0},
              {"aten::matmul", 0},    {"aten::addmm", 1},       {"aten::mm", 0}};

const Tpagent__Tensor *tp_data_input(const char *name, const Tpagent__Arguments *inputs)
{
    for (size_t i = 0; i < TP_COUNT(layers); i++) {
        if (layers[i].position >= inputs->n_values || strcmp(name, layers[i].name) != 0)
            continue;
        const Tpagent__Value *value = inputs->values[layers[i].position];
        return value->kind_case == TPAGENT__VALUE__KIND_TENSOR ? value->tensor : NULL;
    }
    return NULL;
}
