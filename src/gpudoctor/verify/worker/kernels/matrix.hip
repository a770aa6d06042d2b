// One wavefront computes C + AB for 16x16 matrices. `in` holds the one value of A, that of B, then C.
typedef @ELEMENT@ Element;
typedef Element Factors __attribute__((ext_vector_type(@WIDTH@)));
typedef float Sums __attribute__((ext_vector_type(@RESULTS@)));

extern "C" __global__ void trial(const Element *in, float *out)
{
    const float *addends = (const float *)(in + 2) + threadIdx.x * @RESULTS@;
    Factors a = in[0], b = in[1];
    Sums c;
    for (int i = 0; i < @RESULTS@; i++)
        c[i] = addends[i];
    c = __builtin_amdgcn_@INSTRUCTION@;
    for (int i = 0; i < @RESULTS@; i++)
        out[threadIdx.x * @RESULTS@ + i] = c[i];
}
