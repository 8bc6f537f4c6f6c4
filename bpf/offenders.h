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

STAGE int report_offender(struct work* work) {
    if (!work)
        return 0;
    COUNT(went_over);
    const struct weir_offender offender = {work->charge.id, work->charge.scope,
                                           weir_coarse(work->charge.now_ns)};
    if (work->offenders_second != offender.at)
        work->offenders_reported = 0;
    work->offenders_second = offender.at;
    if (work->offenders_reported++ < OFFENDERS_PER_CPU_SECOND)
        bpf_map_push_elem(&offenders, &offender, BPF_EXIST);
    return 0;
}
