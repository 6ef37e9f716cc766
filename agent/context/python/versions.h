// Sends the versions of the listed packages that the program has imported, each once.
#pragma once

// With the GIL. It runs no Python code.
void tp_send_package_versions(void);
