/* Spellings that let the parser and the framer compile for the host too, where they are fuzzed. */
#pragma once

#include <stddef.h>

#include "weir/layout.h"

#define INLINE WEIR_INLINE

/*
 * A global function. The verifier checks it once, on its own, where it would check an inlined one
 * on every path that leads to it. It cannot know the callers, so pointers must be tested for null.
 */
#define STAGE __attribute__((noinline))

#define LOAD(x) (*(const volatile __typeof__(x)*)&(x))
#define STORE(x, value) (*(volatile __typeof__(x)*)&(x) = (value))

/* Hides a value from the optimiser, which would drop or move bounds that the verifier needs. */
#define OPAQUE(x) __asm__ volatile("" : "+r"(x))

#define MOSTLY(condition) __builtin_expect(!!(condition), 1)
#define RARELY(condition) __builtin_expect(!!(condition), 0)

#define ONES 0x0101010101010101ULL

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words of text are read little-endian");

INLINE __u16 swap16(__u16 value) { return __builtin_bswap16(value); }
INLINE __u32 swap32(__u32 value) { return __builtin_bswap32(value); }

/*
 * Headers and text sit at any alignment. Told so, clang builds BPF words byte by byte, though the
 * verifier takes an unaligned word wherever the processor does, as on x86-64 and arm64.
 */
#ifdef __bpf__
#define ANYWHERE __attribute__((may_alias))
#else
#define ANYWHERE __attribute__((aligned(1), may_alias))
#endif
typedef __u16 ANYWHERE unaligned16;
typedef __u32 ANYWHERE unaligned32;
typedef __u64 ANYWHERE unaligned64;

INLINE __u16 big16(const __u8* at) { return swap16(*(const unaligned16*)at); }
INLINE __u32 big32(const __u8* at) { return swap32(*(const unaligned32*)at); }
INLINE __u32 raw32(const __u8* at) { return *(const unaligned32*)at; }
INLINE __u64 raw64(const __u8* at) { return *(const unaligned64*)at; }
