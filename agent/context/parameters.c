#include "agent/context/parameters.h"

#include <cuda.h>

static const void *packed_value(const struct tp_parameter *parameter, void *const *extra)
{
    const uint8_t *buffer = NULL;
    size_t size = 0;
    // NOLINTBEGIN(performance-no-int-to-ptr)
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = *(const size_t *)extra[1];
        else
            return NULL;
    }
    // NOLINTEND(performance-no-int-to-ptr)
    return buffer && (size_t)parameter->offset + parameter->size <= size ? buffer + parameter->offset : NULL;
}

const void *tp_parameter_value(const struct tp_known_kernel *kernel, struct tp_parameter_source source,
                               uint32_t index)
{
    return source.pointers ? source.pointers[index] : packed_value(&kernel->parameters[index], source.extra);
}

size_t tp_write_arguments_note(const char *note, uint8_t *out)
{
    out[0] = TP_ARGUMENTS_NOTE;
    memcpy(out + 1, note, strlen(note) + 1);
    return strlen(note) + 2;
}

size_t tp_write_raw_arguments(const struct tp_known_kernel *kernel, struct tp_parameter_source source,
                              uint8_t *out)
{
    if (!kernel->has_layout)
        return tp_write_arguments_note("the driver did not describe the kernel's parameters", out);
    size_t size = 0;
    out[size++] = TP_ARGUMENTS_RAW;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const void *value = tp_parameter_value(kernel, source, i);
        if (!value)
            return tp_write_arguments_note("the launch passed its parameters in a form that is not known",
                                           out);
        memcpy(out + size, value, kernel->parameters[i].kept);
        size += kernel->parameters[i].kept;
    }
    return size;
}
