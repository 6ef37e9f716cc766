#include "agent/context/torch/libtorch.h"

#include "agent/core/libraries.h"
#include "agent/core/log.h"

#include <dlfcn.h>
#include <stdalign.h>

// Offsets in bytes, from the headers of PyTorch 2.6 to 2.16.
enum {
    RECORD_KIND = 96,
    // A record's name is a std::string, which has two sizes. Wheels up to 2.6 use the older one.
    SEQUENCE_AFTER_OLD_STRING = 176,
    SEQUENCE_AFTER_STRING = 200,
    // From the sequence number.
    RECORD_INPUTS = 8,
    RECORD_KEYWORDS = 24,
    RECORD_KEYWORDS_BUCKET = 72,
    RECORD_FORWARD_THREAD = 104,
    RECORD_DEBUG_HANDLE = 128,

    // From a TensorImpl's number of dimensions, whose own place is searched for.
    TENSOR_SHAPE = 8,
    TENSOR_STRIDES = 48,
    TENSOR_ELEMENTS = 96,
    TENSOR_TYPE = 104,
    // One byte of bit fields.
    TENSOR_POLICY = 110,

    LIST_ITEMS = 16,
    LIST_ITEM_TYPE = 40,
};

enum {
    // Beyond these, the shape and the strides are in one array on the heap.
    INLINE_DIMENSIONS = 5,
    CUSTOM_STRIDES = 1 << 2,
    CUSTOM_SIZES = 1 << 3,
    SYMBOLIC_SIZES = 1 << 4,
    NOT_PLAIN = CUSTOM_STRIDES | CUSTOM_SIZES | SYMBOLIC_SIZES,

    NONE_TAG = 0,
    TENSOR_TAG = 1,
    INTEGER_TAG = 5,
    // Booleans have tag 9 up to PyTorch 2.8, and 10 later.
    LAST_BOOLEAN_TAG = 10,
    LIST_TAG_AFTER_BOOLEAN = 4,

    RECORD_KINDS = 10,
    INT32_TYPE = 3,
};

// An at::RecordFunctionCallback.
struct callback {
    void (*start)(void);
    void (*end)(const struct tp_torch_record *record);
    double probability;
    bool kinds[RECORD_KINDS];
    bool needs_inputs;
    bool needs_outputs;
    bool needs_ids;
};

// A c10::TypePtr. The padding makes C, too, return it through a pointer.
struct type_pointer {
    const void *type;
    void *padding[3];
};

struct tp_libtorch tp_libtorch;

static struct {
    uint64_t (*add_callback)(struct callback callback);
    uint64_t (*current_thread)(void);
    void (*construct_record)(void *record, uint8_t kind);
    void (*destroy_record)(void *record);
    int32_t (*make_tensor)(void *data, int64_t dimensions, const int64_t *shape, const int64_t *strides,
                           int64_t offset, int32_t type, int32_t device_type, int32_t device, void **tensor);
    int32_t (*delete_tensor)(void *tensor);
    struct type_pointer (*type_of)(const struct tp_torch_value *value);
    const void *(*integer_type)(void);
    const void *(*boolean_type)(void);
    bool (*is_integer_list)(const struct tp_torch_value *value);
    const void *undefined_tensor;

    size_t record_sequence;
    size_t tensor_dimensions;
    uint32_t boolean_tag;
} torch;

#define AT(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

static bool find_symbols(void *library)
{
    const struct {
        void *address;
        const char *name;
    } symbols[] = {
        {&tp_libtorch.name, "_ZNK2at14RecordFunction4nameEv"},
        {&tp_libtorch.is_async, "_ZNK2at14RecordFunction7isAsyncEv"},
        {&tp_libtorch.is_grad_enabled, "_ZN3c108GradMode10is_enabledEv"},
        {&tp_libtorch.graph_task, "_ZN5torch8autograd25get_current_graph_task_idEv"},
        {&tp_libtorch.enable_callback, "_ZN2at16reenableCallbackEm"},
        {&tp_libtorch.disable_callback, "_ZN2at15disableCallbackEm"},
        {&torch.add_callback, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE"},
        {&torch.current_thread, "_ZN2at14RecordFunction15currentThreadIdEv"},
        {&torch.construct_record, "_ZN2at14RecordFunctionC1ENS_11RecordScopeE"},
        {&torch.destroy_record, "_ZN2at14RecordFunctionD1Ev"},
        {&torch.make_tensor, "aoti_torch_create_tensor_from_blob"},
        {&torch.delete_tensor, "aoti_torch_delete_tensor_object"},
        {&torch.type_of, "_ZN3c106IValue7TagTypeINS_4TypeEE3getERKS0_"},
        {&torch.integer_type, "_ZN3c107IntType3getEv"},
        {&torch.boolean_type, "_ZN3c108BoolType3getEv"},
        {&torch.is_integer_list, "_ZNK3c106IValue9isIntListEv"},
        {&torch.undefined_tensor, "_ZN3c1019UndefinedTensorImpl10_singletonE"},
    };
    for (size_t i = 0; i < TP_COUNT(symbols); i++) {
        void *symbol = dlsym(library, symbols[i].name);
        if (!symbol)
            return false;
        memcpy(symbols[i].address, &symbol, sizeof symbol);
    }
    return true;
}

// A new record has -1 in two fields, and between them an empty map that points into itself.
static bool is_sequence_at(const char *record, size_t offset)
{
    const char *sequence = record + offset;
    return AT(int64_t, sequence, 0) == -1 && !AT(void *, sequence, RECORD_INPUTS) &&
           !AT(size_t, sequence, RECORD_INPUTS + 8) &&
           AT(char *, sequence, RECORD_KEYWORDS) == sequence + RECORD_KEYWORDS_BUCKET &&
           !AT(uint64_t, sequence, RECORD_FORWARD_THREAD) && AT(int64_t, sequence, RECORD_DEBUG_HANDLE) == -1;
}

static bool check_records(void)
{
    alignas(16) char record[4096];
    memset(record, 0x55, sizeof record);
    torch.construct_record(record, TP_TORCH_USER_SCOPE);
    torch.record_sequence =
        is_sequence_at(record, SEQUENCE_AFTER_STRING) ? SEQUENCE_AFTER_STRING : SEQUENCE_AFTER_OLD_STRING;
    bool agrees = is_sequence_at(record, torch.record_sequence) && record[RECORD_KIND] == TP_TORCH_USER_SCOPE;
    torch.destroy_record(record);
    return agrees;
}

static bool check_tensors(void)
{
    enum {
        SEARCHED_BYTES = 80
    };
    static int32_t data[32];
    const int64_t shape[] = {3, 5};
    const int64_t strides[] = {7, 1};
    void *handle;
    if (torch.make_tensor(data, 2, shape, strides, 0, INT32_TYPE, 0, 0, &handle) != 0)
        return false;
    struct tp_torch_value value = {.object = AT(void *, handle, 0), .tag = TENSOR_TAG};
    size_t *offset = &torch.tensor_dimensions;
    while (*offset < SEARCHED_BYTES &&
           (AT(size_t, value.object, *offset) != 2 || AT(int64_t, value.object, *offset + 8) != shape[0]))
        *offset += 8;
    struct tp_torch_tensor tensor;
    // The undefined tensor is the one at hand with a policy of its own.
    bool agrees =
        *offset < SEARCHED_BYTES && tp_torch_tensor_of(&value, &tensor) && tensor.type == INT32_TYPE &&
        tensor.elements == shape[0] * shape[1] && memcmp(tensor.shape, shape, sizeof shape) == 0 &&
        memcmp(tensor.strides, strides, sizeof strides) == 0 &&
        (AT(uint8_t, torch.undefined_tensor, *offset + TENSOR_POLICY) & NOT_PLAIN) == CUSTOM_STRIDES;
    torch.delete_tensor(handle);
    return agrees;
}

static bool check_values(void)
{
    // No tag up to that of booleans has an object to follow, so asking for its type is safe.
    struct tp_torch_value value = {.tag = INTEGER_TAG};
    if (torch.type_of(&value).type != torch.integer_type())
        return false;
    while (value.tag <= LAST_BOOLEAN_TAG && torch.type_of(&value).type != torch.boolean_type())
        value.tag++;
    torch.boolean_tag = value.tag;
    // Wherever libtorch looks for the items' type, it finds a type. Only the expected place has the right
    // one.
    const void *list[16];
    for (size_t i = 0; i < TP_COUNT(list); i++)
        list[i] = i == LIST_ITEM_TYPE / sizeof *list ? torch.integer_type() : torch.boolean_type();
    value = (struct tp_torch_value){.object = list, .tag = torch.boolean_tag + LIST_TAG_AFTER_BOOLEAN};
    return torch.boolean_tag <= LAST_BOOLEAN_TAG && torch.is_integer_list(&value);
}

enum tp_libtorch_search tp_libtorch_find(void)
{
    void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    bool has_symbols = library && find_symbols(library);
    tp_clear_loader_error();
    if (!library)
        return TP_LIBTORCH_NOT_LOADED;
    const char *unknown = !has_symbols       ? "functions"
                          : !check_records() ? "operator records"
                          : !check_tensors() ? "tensors"
                          : !check_values()  ? "argument values"
                                             : NULL;
    if (!unknown)
        return TP_LIBTORCH_FOUND;
    tp_warn_once("this PyTorch's %s differ from those of 2.6 to 2.16: no operators are recorded", unknown);
    return TP_LIBTORCH_UNKNOWN;
}

uint64_t tp_libtorch_add_callback(void (*start)(void), void (*end)(const struct tp_torch_record *record),
                                  unsigned kinds, bool with_inputs)
{
    struct callback callback = {.start = start, .end = end, .probability = 1, .needs_inputs = with_inputs};
    for (unsigned kind = 0; kind < RECORD_KINDS; kind++)
        callback.kinds[kind] = kinds >> kind & 1;
    return torch.add_callback(callback);
}

enum tp_torch_record_kind tp_torch_kind_of(const struct tp_torch_record *record)
{
    return AT(uint8_t, record, RECORD_KIND);
}

struct tp_torch_sequence tp_torch_sequence_of(const struct tp_torch_record *record)
{
    const char *sequence = (const char *)record + torch.record_sequence;
    bool is_node = tp_torch_kind_of(record) == TP_TORCH_BACKWARD_NODE;
    return (struct tp_torch_sequence){
        .thread = is_node ? AT(uint64_t, sequence, RECORD_FORWARD_THREAD) : torch.current_thread(),
        .number = AT(int64_t, sequence, 0),
    };
}

struct tp_torch_values tp_torch_inputs_of(const struct tp_torch_record *record)
{
    return AT(struct tp_torch_values, record, torch.record_sequence + RECORD_INPUTS);
}

enum tp_torch_value_kind tp_torch_value_kind(const struct tp_torch_value *value)
{
    if (value->tag == TENSOR_TAG)
        return value->object == torch.undefined_tensor ? TP_TORCH_NONE : TP_TORCH_TENSOR;
    return value->tag == NONE_TAG                                     ? TP_TORCH_NONE
           : value->tag == INTEGER_TAG                                ? TP_TORCH_INTEGER
           : value->tag == torch.boolean_tag                          ? TP_TORCH_BOOLEAN
           : value->tag == torch.boolean_tag + LIST_TAG_AFTER_BOOLEAN ? TP_TORCH_LIST
                                                                      : TP_TORCH_OTHER;
}

struct tp_torch_values tp_torch_list_of(const struct tp_torch_value *list)
{
    const struct tp_torch_value *first = AT(struct tp_torch_value *, list->object, LIST_ITEMS);
    const struct tp_torch_value *end = AT(struct tp_torch_value *, list->object, LIST_ITEMS + 8);
    return (struct tp_torch_values){first, (size_t)(end - first)};
}

bool tp_torch_tensor_of(const struct tp_torch_value *value, struct tp_torch_tensor *tensor)
{
    const char *sizes = (const char *)value->object + torch.tensor_dimensions;
    if (AT(uint8_t, sizes, TENSOR_POLICY) & NOT_PLAIN)
        return false;
    tensor->type = AT(uint16_t, sizes, TENSOR_TYPE);
    tensor->dimensions = AT(size_t, sizes, 0);
    tensor->elements = AT(int64_t, sizes, TENSOR_ELEMENTS);
    bool is_inline = tensor->dimensions <= INLINE_DIMENSIONS;
    tensor->shape = is_inline ? &AT(int64_t, sizes, TENSOR_SHAPE) : AT(int64_t *, sizes, TENSOR_SHAPE);
    tensor->strides = is_inline ? &AT(int64_t, sizes, TENSOR_STRIDES) : tensor->shape + tensor->dimensions;
    return true;
}
