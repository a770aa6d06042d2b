// Runs a kernel on the GPU whose number is its argument, and checks the result. For nvcc and hipcc alike.
#include <stdio.h>
#include <stdlib.h>

#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#define GPU(name) cuda##name
#endif

enum { COUNT = 256, FAILED = 1, WRONG_RESULT = 3 };

static void check(GPU(Error_t) status)
{
    if (status != GPU(Success)) {
        printf("%s (error %d)\n", GPU(GetErrorString)(status), (int)status);
        exit(FAILED);
    }
}

__global__ void squares(int *out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }

int main(int, char **arguments)
{
    int found[COUNT], *out;
    check(GPU(SetDevice)(atoi(arguments[1])));
    check(GPU(Malloc)((void **)&out, sizeof found));
    squares<<<1, COUNT>>>(out);
    check(GPU(GetLastError)());
    check(GPU(Memcpy)(found, out, sizeof found, GPU(MemcpyDeviceToHost)));
    for (int i = 0; i < COUNT; i++)
        if (found[i] != i * i) {
            printf("value %d is %d, and should be %d\n", i, found[i], i * i);
            return WRONG_RESULT;
        }
    return 0;
}
