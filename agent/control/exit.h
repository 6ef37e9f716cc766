// Gets the last records to disk when the program exits, within two seconds in all, whatever hangs.
#pragma once

#include "agent/core/thread.h"

void tp_exit_install(void);

// Libraries loaded after the agent are torn down before its exit handler runs. This keeps the control thread
// out of CUPTI from before then.
void tp_exit_precede_new_libraries(void);

// An exit handler or destructor that runs after ours has launched a kernel.
void tp_exit_after_late_launch(struct tp_thread *thread);
