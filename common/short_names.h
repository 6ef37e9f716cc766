// The shortened kernel names that reports print, and which kernels they select. Callable from any thread.
//
//   at::native::fill<4, at::Half>    without return type and parameters
//   fill<4, Half>                    the bare name, without namespaces too
//   map<MulFunctor, float, ...>      some words of the template arguments
//   cudnn_gen...flash_bprop...       pieces of the bare name
//   fill<4, Half> #3fa21c            a digest of the signature, where nothing shorter tells two kernels apart
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define TP_ELLIPSIS "..."

enum {
    // Of " #3fa21c".
    TP_NAME_TAG_LENGTH = 8,
};

// Both shorten a signature in place.
void tp_drop_signature(char *name);
void tp_drop_namespaces(char *name);
void tp_write_name_tag(const char *signature, char tag[static TP_NAME_TAG_LENGTH + 1]);
// The letters, digits and underscores that begin text.
size_t tp_word_length(const char *text);

// For the two forms with an ellipsis.
bool tp_elided_name_matches(const char *elided, const char *bare_name);
// For all forms. scratch has room for a copy of the signature.
bool tp_short_name_matches(const char *shortened, const char *signature, char *scratch);
