// What the files of the program "scenarios" share. `scenarios NAME [ARGUMENT...]` runs one scenario and exits
// with its result. A failed CUDA call ends the program with status 99.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string>
#include <unistd.h>

bool add_scenario(const char *name, int (*run)(char **arguments));

#define SCENARIO(name)                                                                                       \
    int scenario_##name(char **arguments);                                                                   \
    static bool name##_added = add_scenario(#name, scenario_##name);                                         \
    int scenario_##name(char **arguments)

// For both APIs, whose success is 0.
#define CHECK(call) check_status((call), #call, __FILE__, __LINE__)
void check_status(int status, const char *call, const char *file, int line);

// The path of a file that was built with the program.
std::string beside_program(const char *name);

std::string read_file(const std::string &path);

// Launches the kernel "counted" count times and waits for it.
void launch_counted(int count);

// Launches a kernel that keeps the GPU busy for that long.
void launch_spin(double seconds);

// Launches a function whose one parameter is an int, on one thread.
void launch_function(CUfunction function, int tag);

cudaStream_t new_stream();

// A context on device 0 that is not its primary one. It becomes current.
CUcontext new_context();

// The variant of a driver function that uses the per-thread default stream.
void *per_thread_variant(const char *name);
#define PER_THREAD(function) ((decltype(&function))per_thread_variant(#function))
