"""Which variants of the kernels this CPU can run. Built for the baseline, so it is safe to import first."""

cdef extern from "cpu.h":
    bint HAS_AVX2, HAS_AVXVNNI, HAS_AVX512, HAS_AVX512VNNI, HAS_DOTPROD


def supported_variants():
    """Names of the variants that would run here, slowest first."""
    offered = {
        "baseline": True,
        "dotprod": HAS_DOTPROD,
        "avx2": HAS_AVX2,
        "avxvnni": HAS_AVX2 and HAS_AVXVNNI,
        "avx512": HAS_AVX2 and HAS_AVX512,
        "avx512vnni": HAS_AVX2 and HAS_AVX512 and HAS_AVX512VNNI,
    }
    return [name for name in offered if offered[name]]
