/* Vector types at the width of the target, and the instructions that C has no operator for.
   simd.pxd says what each name means. All logic is in Cython. */
#pragma once
#include <math.h>
#include <stdint.h>
#define HELPER static inline

#if !defined(__GNUC__) || !(defined(__x86_64__) || defined(__aarch64__)) || defined(FASTCLUST_ONE_LANE)
/* One lane: any C compiler, any CPU. */
typedef float f32v; typedef double f64v; typedef int32_t i32v; typedef uint32_t u32v; typedef uint64_t u64v;
#define BYTE_PRODUCTS 0
#define HELPERS(N, T) \
    HELPER T min##N(T a, T b) { return a < b ? a : b; } \
    HELPER T max##N(T a, T b) { return a > b ? a : b; } \
    HELPER T abs##N(T a) { return (T)fabs(a); } \
    HELPER T sqrt##N(T a) { return (T)sqrt(a); } \
    HELPER T pick##N(T a, T b, T yes, T no) { return a < b ? yes : no; } \
    HELPER unsigned not_above##N(T a, T b) { return !(a > b); } \
    HELPER T lowest##N(T a) { return a; } \
    HELPER T total##N(T a) { return a; }
HELPERS(32, float) HELPERS(64, double)
#define CONVERT(value, type) ((type)(value))
typedef float f32half;
#define hold32(a) (a)
#define hold_pairs(a) (a)
#define dot2(sums, a, b) ((sums) + low_halves(a) * low_halves(splat_int(b)) + ((a) >> 16) * ((b) >> 16))
#define dot4(sums, a, b) (sums)
#define rough_rsqrt32(a) (1 / sqrt32(a))
#define prefetch(address) ((void)(address))
#define prefetch_to_write prefetch
HELPER int first_bit(uint64_t bits) { int i = 0; while (!(bits >> i & 1)) i++; return i; }
HELPER int count_bits(uint64_t bits) { int n = 0; for (; bits; bits &= bits - 1) n++; return n; }

#else
#if defined(__AVX512F__)
#define WIDTH 64
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define WIDTH 32
#define X86(name) _mm256_##name
#else
#define WIDTH 16
#define X86(name) _mm_##name
#endif
#define VECTOR(bytes) __attribute__((vector_size(bytes), aligned(4), may_alias))
typedef float f32v VECTOR(WIDTH); typedef double f64v VECTOR(WIDTH); typedef float f32half VECTOR(WIDTH / 2);
typedef int32_t i32v VECTOR(WIDTH); typedef uint32_t u32v VECTOR(WIDTH); typedef long long i64v VECTOR(WIDTH);
typedef uint64_t u64v VECTOR(WIDTH);
#define CONVERT __builtin_convertvector
/* Without the empty statement GCC drops a function that only prefetches. */
HELPER void prefetch(const void *address) { __builtin_prefetch(address); __asm__ volatile(""); }
#if defined(__AVX2__)
HELPER void prefetch_to_write(const void *address) { __asm__ volatile("prefetchw (%0)" : : "r"(address)); }
#else
HELPER void prefetch_to_write(const void *address) { __builtin_prefetch(address, 1); __asm__ volatile(""); }
#endif
#define first_bit __builtin_ctzll
#define count_bits __builtin_popcountll

#if defined(__aarch64__)
#include <arm_neon.h>
#define HELPERS(N, T) \
    HELPER f##N##v min##N(f##N##v a, f##N##v b) { return vminnmq_f##N(a, b); } \
    HELPER f##N##v max##N(f##N##v a, f##N##v b) { return vmaxnmq_f##N(a, b); } \
    HELPER f##N##v sqrt##N(f##N##v a) { return vsqrtq_f##N(a); } \
    HELPER unsigned not_above##N(f##N##v a, f##N##v b) \
        { return vaddvq_u##N(vbicq_u##N(vld1q_u##N(((const uint##N##_t[]){1, 2, 4, 8})), vcgtq_f##N(a, b))); } \
    HELPER T lowest##N(f##N##v a) { return vminnmvq_f##N(a); } \
    HELPER T total##N(f##N##v a) { return vaddvq_f##N(a); }
HELPERS(32, float) HELPERS(64, double)
#define rough_rsqrt32(a) (1 / sqrt32(a))
#define hold32(a) (a)
HELPER i32v hold_pairs(i32v a) { return (i32v)vuzp1q_s16((int16x8_t)a, (int16x8_t)(a >> 16)); }
HELPER i32v dot2(i32v sums, i32v a, int32_t b) {
    int16x4_t pair = (int16x4_t)vdup_n_s32(b);
    int32x4_t even = vmlal_lane_s16((int32x4_t)sums, vget_low_s16((int16x8_t)a), pair, 0);
    return (i32v)vmlal_high_lane_s16(even, (int16x8_t)a, pair, 1);
}
#if defined(__ARM_FEATURE_DOTPROD)
#define BYTE_PRODUCTS 4
#define BYTE_OFFSET 0
#define dot4(sums, a, b) (i32v)vdotq_s32((int32x4_t)(sums), (int8x16_t)(a), (int8x16_t)(b))
#endif

#else
#if WIDTH == 16
#include <emmintrin.h>  /* which compiles far sooner */
#else
#include <immintrin.h>
#endif
#if WIDTH == 64
#define NOT_ABOVE(S, a, b) _mm512_cmp_##S##_mask(a, b, _CMP_NGT_UQ)
#define rough_rsqrt32 _mm512_rsqrt14_ps
#define FOLD(op, S, a) return _mm512_reduce_##op##_##S(a)
#else
#define NOT_ABOVE(S, a, b) X86(movemask_##S)((__typeof__(a))~(a > b))
#define rough_rsqrt32 X86(rsqrt_ps)
#if WIDTH == 32
#define HALVE(op, S, a) _mm_##op##_##S(_mm256_extractf128_##S(a, 0), _mm256_extractf128_##S(a, 1))
#else
#define HALVE(op, S, a) a
#endif
#define FOLD_ps(op, h) h = _mm_##op##_ps(h, _mm_movehl_ps(h, h)); return _mm_##op##_ss(h, _mm_shuffle_ps(h, h, 1))[0]
#define FOLD_pd(op, h) return _mm_##op##_sd(h, _mm_unpackhi_pd(h, h))[0]
#define FOLD(op, S, a) __auto_type h = HALVE(op, S, a); FOLD_##S(op, h)
#endif
#define HELPERS(N, T, S) \
    HELPER f##N##v min##N(f##N##v a, f##N##v b) { return X86(min_##S)(a, b); } \
    HELPER f##N##v max##N(f##N##v a, f##N##v b) { return X86(max_##S)(a, b); } \
    HELPER f##N##v sqrt##N(f##N##v a) { return X86(sqrt_##S)(a); } \
    HELPER unsigned not_above##N(f##N##v a, f##N##v b) { return NOT_ABOVE(S, a, b); } \
    HELPER T lowest##N(f##N##v a) { FOLD(min, S, a); } \
    HELPER T total##N(f##N##v a) { FOLD(add, S, a); }
HELPERS(32, float, ps) HELPERS(64, double, pd)
/* Without the empty statement GCC loads the vector again for each use. */
HELPER f32v hold32(f32v a) { __asm__("" : "+v"(a)); return a; }
#define hold_pairs(a) (i32v)hold32((f32v)(a))
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
#define dot2(sums, a, b) (i32v)X86(dpwssd_epi32)((i64v)(sums), (i64v)(a), (i64v)splat_int(b))
#define BYTE_PRODUCTS 4
#define dot4(sums, a, b) (i32v)X86(dpbusd_epi32)((i64v)(sums), (i64v)(a), (i64v)(b))
#else
#define dot2(sums, a, b) ((sums) + (i32v)X86(madd_epi16)((i64v)(a), (i64v)splat_int(b)))
#endif
#if !defined(BYTE_PRODUCTS) && WIDTH > 16
#define BYTE_PRODUCTS 2
#endif
#endif

#ifndef BYTE_PRODUCTS
#define BYTE_PRODUCTS 0
#define dot4(sums, a, b) (sums)
#endif
#if defined(__x86_64__) && WIDTH == 16  /* GCC 12 can crash on a plain comparison that picks several times. */
#define LESS32 _mm_cmplt_ps
#define LESS64 _mm_cmplt_pd
#else
#define LESS32(a, b) (a < b)
#define LESS64 LESS32
#endif
#define BITWISE(N) \
    HELPER f##N##v abs##N(f##N##v a) { return (f##N##v)((i##N##v)a & INT##N##_MAX); } \
    HELPER f##N##v pick##N(f##N##v a, f##N##v b, f##N##v yes, f##N##v no) \
        { i##N##v less = (i##N##v)LESS##N(a, b); return (f##N##v)((less & (i##N##v)yes) | (~less & (i##N##v)no)); }
BITWISE(32) BITWISE(64)
#endif

#ifndef BYTE_OFFSET
#define BYTE_OFFSET 128
#endif
enum { LANES32 = sizeof(f32v) / 4, LANES64 = sizeof(f64v) / 8 };
#ifdef FP_FAST_FMA
#define multiply_add fma
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif
HELPER f32v splat32(float a) { f32v zero = {0}; return a - zero; }
HELPER f64v splat64(double a) { f64v zero = {0}; return a - zero; }
HELPER i32v splat_int(int32_t a) { i32v zero = {0}; return a - zero; }
HELPER f32v to_float(i32v a) { return CONVERT(a, f32v); }
HELPER i32v low_halves(i32v a) { return (i32v)((u32v)a << 16) >> 16; }
HELPER void narrow(float *to, f64v a) { *(f32half *)to = CONVERT(a, f32half); }
#if WIDTH == 32  /* GCC would convert each half by itself. */
HELPER f64v widen(const float *from) { return _mm256_cvtps_pd(_mm_loadu_ps(from)); }
#elif WIDTH == 64
HELPER f64v widen(const float *from) { return _mm512_cvtps_pd(_mm256_loadu_ps(from)); }
#else
HELPER f64v widen(const float *from) { return CONVERT(*(const f32half *)from, f64v); }
#endif
#if WIDTH == 64
#define compress(lanes, a) (i32v)_mm512_maskz_compress_epi32(lanes, (i64v)(a))
#else
#define compress(lanes, a) (a)
#endif
