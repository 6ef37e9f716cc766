// Finds the libraries that use CUPTI, and leads their calls to the stand-ins. For the control thread.
#pragma once

void tp_guest_redirect_libraries(void);
