// What the tensors collector kept, under the keys from which tritonparse's reproducer makes its tensors.
#include "converters/formats/tritonparse/rank.h"

#include <blake2.h>

static void write_statistics(struct tp_json *json, const Tpagent__TensorStatistics *statistics)
{
    // One element has no variance, and the reproducer needs all four as numbers.
    double deviation = statistics->min == statistics->max ? 0 : sqrt(statistics->variance);
    bool is_finite = isfinite(statistics->min) && isfinite(statistics->max) && isfinite(statistics->mean) &&
                     isfinite(deviation);
    if (!is_finite)
        tp_json_object(json, "non_finite_statistics");
    tp_json_double(json, "min", statistics->min);
    tp_json_double(json, "max", statistics->max);
    tp_json_double(json, "mean", statistics->mean);
    tp_json_double(json, "std", deviation);
    if (!is_finite)
        tp_json_end_object(json);
}

static void write_contents(struct tp_rank_export *rank, struct tp_json *json, const Tpagent__TensorData *data)
{
    TP_SCOPED(tp_buffer) file = {0};
    uint8_t digest[BLAKE2B_OUTBYTES];
    char hash[2 * sizeof digest + 1];
    TP_FREED char *path = NULL;
    if (tp_write_torch_file(&file, rank->process, data)) {
        blake2b(digest, file.data, NULL, sizeof digest, file.size, 0);
        tp_write_hex(digest, sizeof digest, hash);
        path = tp_add_tensor(rank->shared, hash, &file);
    }
    if (path) {
        tp_json_string(json, "tensor_hash", hash);
        tp_json_string(json, "blob_path", path);
        tp_json_uint(json, "blob_size", file.size);
        tp_json_uint(json, "blob_size_uncompressed", file.size);
        tp_json_string(json, "compression", "none");
        tp_json_string(json, "serialization_method", "torch_save");
    } else {
        tp_json_string(json, "error", "the contents are missing from the trace, or damaged");
    }
}

// A tensor is written the same way wherever it stands: as an argument, or deep in the JSON of a descriptor or
// a tuple, which the agent wrote. Its quotes cannot be part of a string. So it is found by its text.
static void add_data(struct tp_rank_export *rank, struct tp_buffer *arguments,
                     const Tpagent__TensorData *data)
{
    TP_SCOPED(tp_buffer) tensor = {0};
    TP_SCOPED(tp_buffer) members = {0};
    tp_json_tensor_members(&(struct tp_json){.out = &tensor}, data->tensor);
    struct tp_json json = {.out = &members, .after_value = true};
    if (data->statistics)
        write_statistics(&json, data->statistics);
    if (data->n_blobs)
        write_contents(rank, &json, data);
    if (*data->note)
        tp_json_string(&json, data->statistics ? "error" : "tensor_capture_error", data->note);
    tp_buffer_char(&tensor, '}');

    struct tp_buffer result = {0};
    const char *rest = tp_buffer_string(arguments);
    for (const char *found; (found = strstr(rest, tp_buffer_string(&tensor)));
         rest = found + tensor.size - 1) {
        tp_buffer_add(&result, rest, (size_t)(found - rest) + tensor.size - 1);
        tp_buffer_add(&result, members.data, members.size);
    }
    tp_buffer_text(&result, rest);
    tp_buffer_release(arguments);
    *arguments = result;
}

void tp_write_arguments_with_data(struct tp_rank_export *rank, const struct tp_execution *run)
{
    const Tpagent__LaunchInputs *inputs = tp_inputs_of(rank, run);
    TP_SCOPED(tp_buffer) arguments = {0};
    tp_json_named_arguments(&(struct tp_json){.out = &arguments}, NULL, run->kernel, run->arguments);
    for (size_t i = 0; i < inputs->n_tensors; i++) {
        const Tpagent__Tensor *tensor = inputs->tensors[i]->tensor;
        if (tensor && tensor->n_shape == tensor->n_stride)
            add_data(rank, &arguments, inputs->tensors[i]);
    }
    tp_json_raw(&rank->json, "extracted_args", arguments.data, arguments.size);
}
