/* Which instruction sets the running CPU and its operating system offer. */
#if defined(__x86_64__) && defined(__GNUC__)
#include <cpuid.h>
#define HAS(feature) __builtin_cpu_supports(feature)
/* Older compilers do not know this feature by name. */
static int has_avxvnni(void) { unsigned a, b, c, d; return __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & 16); }
#define HAS_AVXVNNI has_avxvnni()
#else
#define HAS(feature) 0
#define HAS_AVXVNNI 0
#endif
#define HAS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("popcnt"))
#define HAS_AVX512 (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))
#define HAS_AVX512VNNI HAS("avx512vnni")

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#define HAS_DOTPROD ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0)
#elif defined(__aarch64__) && defined(__APPLE__)
#define HAS_DOTPROD 1
#else
#define HAS_DOTPROD 0
#endif
