/* Products of bytes, on top of simd.h. filters/filter_int.pyx says what each name means. */
#pragma once
#include "simd.h"

#if BYTE_PRODUCTS == 2
#define HALF_LANE_SUMS 1
#define add_products(sums, a, b) (i32v)X86(add_epi16)((i64v)(sums), X86(maddubs_epi16)((i64v)(a), (i64v)(b)))
#define whole_lanes(sums) (i32v)X86(madd_epi16)((i64v)(sums), X86(set1_epi16)(1))
#else
#define HALF_LANE_SUMS 0
#define add_products dot4
#define whole_lanes(sums) (sums)
#endif
