// Gets the last records to disk when the program exits, within two seconds in all, whatever hangs.
#pragma once

void tp_exit_install(void);
// _exit runs no handler, and multiprocessing's workers end that way. Call it before the control thread
// exists.
void tp_exit_intercept(void);

// Libraries loaded after the agent are torn down before its exit handler runs. This keeps the control thread
// out of CUPTI from before then.
void tp_exit_precede_new_libraries(void);
