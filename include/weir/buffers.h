/* The memory that flows allocate as they need it, and each source's share of that. All in KiB. */
#pragma once

#include "weir/layout.h"

#define WEIR_SOURCE_TAGS 65536
#define WEIR_BUFFERS_KIB (120U << 10)
#define WEIR_BUFFERS_WITH_RESERVE_KIB (128U << 10) /* The rest is for trusted proxies. */
#define WEIR_LEAST_SHARE_KIB 16

struct weir_buffers {
    __u32 total;
    __u32 by_source[WEIR_SOURCE_TAGS];
};

/*
 * A share is a part of what is still free, so many sources together leave room too. Bytes beyond a
 * hole get less, or they could keep out those that fill it.
 */
WEIR_INLINE __u32 weir_share_of(const struct weir_buffers* buffers, bool is_in_order) {
    const __u32 unused = WEIR_BUFFERS_KIB - (__u32)min_u64(buffers->total, WEIR_BUFFERS_KIB);
    return is_in_order ? WEIR_LEAST_SHARE_KIB + unused / 16 : unused / 32;
}
