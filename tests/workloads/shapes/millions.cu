// A simulation of five million tiny steps. It takes its turn and writes its truth as truth.py does.
#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

constexpr int STEPS = 5000000, PARTICLES = 256;

__global__ void advance(float2 *particles)
{
    float2 &particle = particles[threadIdx.x];
    particle.y += 1e-3f * (1 - particle.x);
    particle.x += 1e-3f * particle.y;
}

static long now_ns()
{
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The GPU is faster than the launches, so the host's clock times the steps.
void simulate(float2 *particles, std::vector<long> &times)
{
    long start = now_ns();
    for (long &time : times) {
        advance<<<1, PARTICLES>>>(particles);
        time = now_ns() - start;
        start += time;
    }
}

int main()
{
    std::string path;
    std::cout << "ready" << std::endl;
    std::getline(std::cin, path);

    float2 *particles;
    if (cudaMalloc(&particles, PARTICLES * sizeof *particles) ||
        cudaMemset(particles, 0, PARTICLES * sizeof *particles))
        return 1;
    std::vector<long> times(STEPS);
    long start = now_ns();
    simulate(particles, times);
    if (cudaDeviceSynchronize())
        return 1;
    long mean = (now_ns() - start) / STEPS;

    std::nth_element(times.begin(), times.begin() + STEPS / 2, times.end());
    std::ofstream(path.empty() ? "truth.json" : path)
        << R"({"kinds": {"simulate": {"count": )" << STEPS << R"(, "p50_ns": )" << times[STEPS / 2]
        << R"(, "mean_ns": )" << mean << R"(}}, "no_work_ns": 0})" << '\n';
    std::cout << "done" << std::endl;
}
