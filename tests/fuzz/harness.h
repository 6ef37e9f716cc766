// What the fuzzers share. They run in an empty working directory, which they write to.
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Discards what the code under test prints. Sanitizers still reach standard error.
void tp_fuzz_silence(void);

// Writes a segment or summary. An input that begins with an even byte is the file's content after its header.
// Otherwise it holds messages, each after its 16-bit size, which get valid frames: no mutation would pass a
// CRC. The next bit of that byte makes a summary one of the newest version, and not of the first.
void tp_fuzz_write_file(const char *path, const char *magic, const uint8_t *data, size_t size);

// Runs a command line that ends with NULL, and aborts unless it exits with 0 or 1.
void tp_fuzz_command(const char *const *arguments);
