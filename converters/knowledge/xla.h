// JAX's scopes, from the NVTX ranges that XLA opens around each program and each of its instructions.
#pragma once

#include "converters/profile/key.h"

// How the texts of those ranges begin.
#define TP_XLA_PROGRAM "XlaModule:#"
#define TP_XLA_INSTRUCTION "Thunk:#"

bool tp_is_xla_range(const char *text);
// Sets the phase, module and operators of key from the rest of those two texts. Either may be empty.
void tp_describe_xla(struct tp_names *names, const char *program, const char *instruction,
                     struct tp_key *key);
