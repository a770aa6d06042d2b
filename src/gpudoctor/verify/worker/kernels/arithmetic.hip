// out[i] = in[i] * 1664525 + i, one thread a word.
extern "C" __global__ void trial(const unsigned *in, unsigned *out)
{
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    out[index] = in[index] * 1664525u + index;
}
