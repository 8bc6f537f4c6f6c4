/* Tells `weir run` of keys that go over their limit, as far as a flood leaves that cheap. */
#pragma once

#include "tally.h"
#include "work.h"

#define OFFENDERS_PER_CPU_SECOND 32

struct {
    __uint(type, BPF_MAP_TYPE_QUEUE);
    __uint(max_entries, WEIR_OFFENDERS);
    __type(value, struct weir_offender);
} offenders SEC(".maps");

STAGE int queue_offender(struct weir_offender* offender) {
    if (!offender)
        return 0;
    /* A copy, because Linux 6.1 takes no map value that lies in an argument. */
    const struct weir_offender copy = *offender;
    return (int)bpf_map_push_elem(&offenders, &copy, BPF_EXIST);
}

INLINE void report_offender(struct work* work, const struct charge* charge) {
    COUNT(went_over);
    const __u32 second = weir_coarse(charge->now_ns);
    if (work->offender.at != second)
        work->offenders_reported = 0;
    if (work->offenders_reported++ >= OFFENDERS_PER_CPU_SECOND)
        return;
    work->offender = (struct weir_offender){charge->id, charge->scope, second};
    queue_offender(&work->offender);
}
