/* libamdhip64 under WSL 2, where only the runtime can list the GPUs. No kernel runs. */
#include "facts.h"

enum { NO_DEVICE = 100, INVALID_DEVICE = 101 };
enum { NAME_AT = 0, MEMORY_AT = 288, ARCH_AT = 1160, TEXT = 256, PROPERTIES = 1472 }; /* hipDeviceProp_tR0600 */

int hipInit(unsigned flags) { return node_error() || !number("count") ? NO_DEVICE : 0; }

int hipGetDeviceCount(int *out) {
    *out = hipInit(0) ? 0 : number("count");
    return hipInit(0);
}

static int check(int gpu) { return hipInit(0) ?: gpu >= 0 && gpu < number("count") ? 0 : INVALID_DEVICE; }

int hipDeviceGetName(char *out, int size, int gpu) {
    snprintf(out, size, "%s", gpu_fact(gpu, "name"));
    return check(gpu);
}

int hipDeviceTotalMem(size_t *out, int gpu) {
    *out = gpu_number(gpu, "memory");
    return check(gpu);
}

int hipGetDevicePropertiesR0600(char *out, int gpu) {
    memset(out, 0, PROPERTIES);
    hipDeviceGetName(out + NAME_AT, TEXT, gpu);
    snprintf(out + ARCH_AT, TEXT, "%s", gpu_fact(gpu, "arch"));
    return hipDeviceTotalMem((size_t *)(out + MEMORY_AT), gpu);
}
ALIAS(hipGetDeviceProperties, hipGetDevicePropertiesR0600);

int hipDeviceGetPCIBusId(char *out, int size, int gpu) {
    snprintf(out, size, "0000:%02x:00.0", 4 * gpu + 3);
    return check(gpu);
}

const char *hipGetErrorString(int code) { return code == NO_DEVICE ? "no ROCm-capable device is detected" : "error"; }
