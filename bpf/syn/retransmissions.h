/*
 * Knows a SYN that comes again after a time-out, as from behind a firewall that drops the
 * challenge. That proves nothing, but few floods take the trouble. The table has a fixed size and
 * forgets: at half a million SYNs a second, six entries in ten last a second.
 */
#pragma once

#include "base/compiler.h"
#include "base/hash.h"
#include "base/kernel.h"
#include "parse/packet.h"

#define CHALLENGED_SYNS (1 << 20)

/* An entry is 24 bits of hash above 8 of time, in steps of 134 ms. */
#define SYN_TIME_SHIFT 27
#define SYN_TIME_BITS 0xffU
#define EARLIEST_RETRANSMISSION 5
#define LATEST_RETRANSMISSION 60

/* A map's value may be 4 MiB at most. */
#define SYNS_PER_PAGE (1 << 16)
struct challenged_syns {
    __u32 entries[SYNS_PER_PAGE];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, CHALLENGED_SYNS / SYNS_PER_PAGE);
    __type(key, __u32);
    __type(value, struct challenged_syns);
} challenged_syns SEC(".maps");

/* Notes the SYN if it is new. Its port is left out: after a reset, a NAT may choose another. */
__noinline int is_retransmitted_syn(const struct packet* packet, __u64 now_ns) {
    if (!packet)
        return false;
    const __u64 hash = hash_pair(&packet->source, &packet->destination, packet->family,
                                 (__u64)packet->destination_port << 32 | packet->seq);
    const __u32 place = set_of(hash, CHALLENGED_SYNS);
    struct challenged_syns* page = lookup_index(&challenged_syns, place / SYNS_PER_PAGE);
    if (!page)
        return false;
    __u32* entry = &page->entries[place % SYNS_PER_PAGE];
    const __u32 fresh = (hash & ~SYN_TIME_BITS) | (now_ns >> SYN_TIME_SHIFT & SYN_TIME_BITS);
    const __u32 age = (fresh - *entry) & SYN_TIME_BITS;
    if ((fresh ^ *entry) <= SYN_TIME_BITS && age <= LATEST_RETRANSMISSION)
        return age >= EARLIEST_RETRANSMISSION;
    *entry = fresh;
    return false;
}
