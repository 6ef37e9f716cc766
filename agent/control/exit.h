// Gets the last records to disk when the program exits, within two seconds in all, whatever hangs.
#pragma once

void tp_exit_install(void);

// Libraries loaded after the agent are torn down before its exit handler runs. This keeps the control thread
// out of CUPTI from before then.
void tp_exit_precede_new_libraries(void);
