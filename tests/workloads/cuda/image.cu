// Device code that the scenarios load at run time. The build defines KERNEL.
extern "C" __global__ void KERNEL(int)
{
}
