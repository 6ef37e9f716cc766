// Why torch.compile compiled a function again, as the setting "torch.compile.failed_guard".
#pragma once

// For the compile id of a region that is entered, such as "0/3". From any thread, with the GIL or without.
void tp_note_compiled_region(const char *id);
