// PyTorch's older layout, which needs no zip archive: five pickles, then each storage's length and bytes.
#include "converters/formats/tritonparse/rank.h"
#include "proto/format_limits.h"

#define MAX_TENSOR_BYTES (UINT64_C(16) << 30)

// The opcodes of pickle's protocol 2.
#define BEGIN "\x80\x02"
#define END "."
#define MARK "("
#define TUPLE "t"
#define GLOBAL(module, name) "c" module "\n" name "\n"
#define CALL "R"
#define NONE "N"
#define FALSE "\x89"
#define EMPTY_TUPLE ")"
#define EMPTY_DICT "}"
#define EMPTY_LIST "]"
#define APPEND "a"
#define PERSISTENT_ID "Q"

#define ADD(out, literal) tp_buffer_add(out, literal, sizeof(literal) - 1)

static void add_integer(struct tp_buffer *out, int64_t value)
{
    ADD(out, "\x8a\x08");
    tp_buffer_add(out, &value, sizeof value);
}

static void add_integers(struct tp_buffer *out, const int64_t *values, size_t count)
{
    ADD(out, MARK);
    for (size_t i = 0; i < count; i++)
        add_integer(out, values[i]);
    ADD(out, TUPLE);
}

static void add_text(struct tp_buffer *out, const char *text)
{
    ADD(out, "X");
    tp_buffer_add(out, &(uint32_t){(uint32_t)strlen(text)}, sizeof(uint32_t));
    tp_buffer_text(out, text);
}

static void add_pickles(struct tp_buffer *out, const Tpagent__Tensor *tensor, const char *dtype, int64_t size)
{
    // PyTorch's magic number, the layout's version, and facts about the system, which nothing reads.
    ADD(out, BEGIN "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19" END BEGIN);
    add_integer(out, 1001);
    ADD(out, END BEGIN EMPTY_DICT END);

    ADD(out, BEGIN GLOBAL("torch._utils", "_rebuild_tensor_v3") MARK MARK);
    add_text(out, "storage");
    ADD(out, GLOBAL("torch", "ByteStorage"));
    add_text(out, "0");
    add_text(out, "cpu");
    add_integer(out, size);
    ADD(out, NONE TUPLE PERSISTENT_ID);
    add_integer(out, 0);
    add_integers(out, tensor->shape, tensor->n_shape);
    add_integers(out, tensor->stride, tensor->n_stride);
    ADD(out, FALSE GLOBAL("collections", "OrderedDict") EMPTY_TUPLE CALL);
    tp_buffer_printf(out, GLOBAL("torch", "%s") TUPLE CALL END, dtype);

    ADD(out, BEGIN EMPTY_LIST);
    add_text(out, "0");
    ADD(out, APPEND END);
}

bool tp_write_torch_file(struct tp_buffer *out, const struct tp_process *process,
                         const Tpagent__TensorData *data)
{
    // The name goes into a pickle, where any other character could add code.
    const char *dtype = data->tensor->dtype;
    dtype = tp_starts_with(dtype, "torch.") ? dtype + strlen("torch.") : "";
    if (!*dtype || dtype[strspn(dtype, "abcdefghijklmnopqrstuvwxyz0123456789_")] ||
        data->size > MAX_TENSOR_BYTES ||
        data->n_blobs != (data->size + TP_TENSOR_PIECE_BYTES - 1) / TP_TENSOR_PIECE_BYTES)
        return false;
    add_pickles(out, data->tensor, dtype, (int64_t)data->size);
    tp_buffer_add(out, &data->size, sizeof data->size);
    for (size_t i = 0; i < data->n_blobs; i++) {
        Tpagent__File piece = {.name = "a tensor",
                               .blob = data->blobs[i],
                               .size = TP_MIN(data->size - i * TP_TENSOR_PIECE_BYTES, TP_TENSOR_PIECE_BYTES)};
        TP_FREED char *content = tp_blob_read(process, &piece, NULL);
        if (!content)
            return false;
        tp_buffer_add(out, content, piece.size);
    }
    return true;
}
