/* Monotonic time. Reading it costs as much as the rest of a flood
 * packet, so it is read sparingly. */
#pragma once

#include "work.h"

INLINE __u64 exact_time(void) {
    if (!settings.clock_is_set)
        return bpf_ktime_get_ns();
    const struct weir_switches* set = element(&switches, 0);
    return set ? set->clock_ns : 0;
}

INLINE void read_exact_time(struct work* work) { work->now_ns = exact_time(); }

/* Leaves `now_ns` at most one kernel tick behind. */
INLINE void read_coarse_time(struct work* work) {
    const __u64 tick = bpf_jiffies64();
    if (tick == work->tick && !settings.clock_is_set)
        return;
    work->tick = tick;
    read_exact_time(work);
}
