// The text of Python lines that are in no file, such as those of a notebook's cells. Only a thread with the
// GIL can read them, so a launch asks, Python's main thread answers, and the writer takes the answer. The
// newest questions are remembered.
#pragma once

#include "agent/core/base.h"

// False if the key was asked before.
bool tp_cell_line_ask(uint64_t key, const char *file, uint64_t line);
// Answers every open question. read returns a string from malloc, or NULL.
void tp_cell_lines_answer(char *(*read)(const char *file, uint64_t line));
// A copy for the caller to free, or NULL. Waits briefly for the answer to a fresh question.
char *tp_cell_line_take(uint64_t key);
