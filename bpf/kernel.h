/* The kernel's helpers, and the settings and switches that every stage may need. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "compiler.h"
#include "weir/layout.h"

#define SECOND_NS 1000000000ULL

/* The loader sets these, and the verifier then treats them as constants. */
const volatile struct weir_settings settings;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct weir_switches);
} switches SEC(".maps");

/*
 * For a function that returns a pointer or null. Left to itself, clang tests the reason for the
 * null a second time in place of the pointer, and the verifier cannot tie the two together.
 */
INLINE void* unproven(const void* pointer) {
    OPAQUE(pointer);
    return (void*)pointer;
}

INLINE void* element(void* array, __u32 index) { return bpf_map_lookup_elem(array, &index); }

/* A key that is already in memory spares three instructions. */
INLINE void* only_element(void* array) {
    return bpf_map_lookup_elem(array, (const void*)&settings.zero);
}

enum { GO_ON = 0, STOP = 1 };

/* The verifier wants to see that a bpf_loop callback returns 0 or 1, whatever clang knows. */
INLINE long loop_result(long result) {
    OPAQUE(result);
    return result & STOP;
}
