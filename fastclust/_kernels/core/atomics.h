/* Operations on memory that threads share. atomics.pxd says what each name means. */
#pragma once
#include <stdint.h>

#if defined(__GNUC__)
#define load_shared(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
#define exchange(at, value) __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST)
#define fetch_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST)
#define compare_and_swap __sync_val_compare_and_swap
#define raise_flag(at) (__atomic_load_n(at, __ATOMIC_RELAXED) ? (void)0 : __atomic_store_n(at, 1, __ATOMIC_RELAXED))
#if defined(__x86_64__)
#define spin_pause() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define spin_pause() __asm__ volatile("yield")
#else
#define spin_pause() ((void)0)
#endif

#else
#include <intrin.h>
#define load_shared(at) _InterlockedCompareExchange64(at, 0, 0)
#define exchange _InterlockedExchange64
#define fetch_add _InterlockedExchangeAdd64
#define compare_and_swap(at, expected, value) _InterlockedCompareExchange64(at, value, expected)
#define raise_flag(at) ((void)(*(volatile uint8_t*)(at) = 1))
#define spin_pause() ((void)0)
#endif
