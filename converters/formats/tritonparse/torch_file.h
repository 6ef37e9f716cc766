// A tensor as a file that torch.load reads, with weights_only too. Callable from any thread.
#pragma once

#include "converters/trace/contents.h"
#include "converters/util/buffer.h"

// Appends the file. False, with a warning if a blob is at fault, unless the trace has the whole contents.
bool tp_write_torch_file(struct tp_buffer *out, const struct tp_process *process,
                         const Tpagent__TensorData *data);
