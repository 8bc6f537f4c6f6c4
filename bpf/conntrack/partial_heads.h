/* Parsed heads that span segments. Most fit in one, and never come here. */
#pragma once

#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "conntrack/buffers.h"
#include "conntrack/flow.h"
#include "http/head_parser.h"
#include "http/parsed_head.h"
#include "weir/buffers.h"

#define PARTIAL_HEAD_KIB 4
#define MAX_PARTIAL_HEADS (WEIR_BUFFERS_WITH_RESERVE_KIB / PARTIAL_HEAD_KIB)
_Static_assert(sizeof(struct parsed_head) < 4000, "the kernel's own header fits too");

/* By flow. Allocated as needed, since an entry is the size of twenty flows. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_PARTIAL_HEADS);
    __type(key, __u64);
    __type(value, struct parsed_head);
} partial_heads SEC(".maps");

/* Linux 6.1 takes no map value from a global function's argument, so entries start as this. */
static const struct parsed_head BLANK_HEAD;

static __always_inline void copy_head(struct parsed_head* to, const struct parsed_head* from) {
    const __u32 usual_words = (sizeof(*to) - PATH_SPAN) / sizeof(__u64);
    for (__u32 word = 0; word < usual_words; word++)
        ((__u64*)to)[word] = READ_ONCE(((const __u64*)from)[word]);
    if (likely(!(from->at.flags & PARSED_HAS_LITERAL)))
        return;
    for (__u32 word = usual_words; word < sizeof(*to) / sizeof(__u64); word++)
        ((__u64*)to)[word] = READ_ONCE(((const __u64*)from)[word]);
}

static __always_inline void drop_partial_head(const struct flow* flow) {
    const __u64 flow_hash = flow->hash;
    drop_buffer(&partial_heads, &flow_hash, flow, PARTIAL_HEAD_KIB);
}

__noinline int save_partial_head(const struct flow* flow, const struct parsed_head* head) {
    if (!flow || !head)
        return 0;
    const __u64 flow_hash = flow->hash;
    struct parsed_head* saved = bpf_map_lookup_elem(&partial_heads, &flow_hash);
    if (!saved) {
        add_buffer(&partial_heads, &flow_hash, &BLANK_HEAD, flow, PARTIAL_HEAD_KIB);
        saved = bpf_map_lookup_elem(&partial_heads, &flow_hash);
    }
    if (!saved)
        return COUNTED(head_lost, 0);
    copy_head(saved, head);
    return 0;
}

/* `name_seed` is that of the rules now in force. */
__noinline int restore_partial_head(__u64 flow_hash, __u64 name_seed, struct parsed_head* head) {
    if (!head)
        return 0;
    const struct parsed_head* saved = bpf_map_lookup_elem(&partial_heads, &flow_hash);
    if (!saved) {
        head->at = (struct head_progress){.flags = PARSED_LOST, .state = HEAD_OTHER_LINE};
        return 0;
    }
    copy_head(head, saved);
    if (head->name_seed != name_seed) {
        head->at.seen = head->at.field = 0;
        head->name_seed = name_seed;
    }
    return 0;
}
