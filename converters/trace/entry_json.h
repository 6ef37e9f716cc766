// Dictionary entries as JSON, in tritonparse's vocabulary. A key is as in util/json.h.
#pragma once

#include "converters/trace/entries.h"
#include "converters/util/json.h"

#include <jansson.h>

// An array of frames with line, name, filename and loc, outermost first; empty for NULL. A native frame has
// its demangled symbol, its library, line 0 and its offset as loc.
void tp_json_stack(struct tp_json *json, const char *key, const struct tp_stack *stack);

// An array of the texts of the range and of those around it, outermost first; empty for NULL.
void tp_json_ranges(struct tp_json *json, const char *key, const struct tp_range *range);

// An array of the scope and of those around it, outermost first. Writes nothing for NULL.
void tp_json_scopes(struct tp_json *json, const char *key, const struct tp_scope *scope);

// Adds what tritonparse writes of a tensor to the open object. It has a stride for each dimension.
void tp_json_tensor_members(struct tp_json *json, const Tpagent__Tensor *tensor);

// Given tp_has_named_arguments, an object with what tritonparse's tracer writes for each parameter.
void tp_json_named_arguments(struct tp_json *json, const char *key, const struct tp_kernel *kernel,
                             const struct tp_arguments *arguments);

// Parses text from a trace. NULL unless it is one JSON object. Integers are read as reals, since they may
// exceed 63 bits: look things up in the result, but copy the text.
json_t *tp_parse_json_object(const char *text);
// Adds the members of text, which tp_parse_json_object accepted, to the open object.
void tp_json_members(struct tp_json *json, const char *text);
