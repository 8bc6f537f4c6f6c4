/* Monotonic time. Reading it costs as much as the rest of a flood packet, so that is rare. */
#pragma once

#include "work.h"

INLINE __u64 set_time(void) {
    const struct weir_switches* set = only_element(&switches);
    return set ? set->clock_ns : 0;
}

INLINE __u64 exact_time(void) { return settings.clock_is_set ? set_time() : bpf_ktime_get_ns(); }

/* Costs next to nothing, and stays the same for 10 ms at most. */
INLINE __u64 current_tick(void) { return settings.clock_is_set ? set_time() : bpf_jiffies64(); }

INLINE void read_exact_time(struct work* work) { work->now_ns = exact_time(); }

/* Leaves `now_ns` at most one tick behind. */
INLINE void read_coarse_time(struct work* work) {
    const __u64 tick = current_tick();
    if (MOSTLY(tick == work->tick))
        return;
    work->tick = tick;
    read_exact_time(work);
}
