/* Tells a client that is hammering, with ten refusals in the last second, from one that is not. */
#pragma once

#include "base/compiler.h"
#include "base/hash.h"
#include "base/kernel.h"
#include "weir/layout.h"

#define HAMMERING_REFUSALS 10
#define REFUSED_CLIENTS 16384

/*
 * Refusals are taken ten at a time. A lost update, or a client that takes the entry, only spares.
 */
struct recent_refusals {
    __u32 tag;
    __u32 count;
    __u64 first_ns;
    __u64 hammering_until_ns;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, REFUSED_CLIENTS);
    __type(key, __u32);
    __type(value, struct recent_refusals);
} recent_refusals SEC(".maps");

static __always_inline __u64 hash_client(const struct weir_address* client) {
    return hash_key(client, 0);
}

/* Those that are marked cross-site lead to no ban, so they are noted apart, and by /64. */
static __always_inline __u64 hash_cross_site(const struct weir_address* client) {
    return hash_key(&(struct weir_address){{client->words[0], 0}}, 1);
}

__noinline int note_refusal_of(__u64 hash, __u64 now_ns) {
    struct recent_refusals* recent = lookup_index(&recent_refusals, set_of(hash, REFUSED_CLIENTS));
    if (!recent)
        return 0;
    if (recent->tag != (__u32)hash)
        *recent = (struct recent_refusals){.tag = hash};
    if (!recent->count || now_ns > recent->first_ns + NSEC_PER_SEC) {
        recent->first_ns = now_ns;
        recent->count = 0;
    }
    if (++recent->count >= HAMMERING_REFUSALS) {
        recent->hammering_until_ns = recent->first_ns + NSEC_PER_SEC;
        recent->count = 0;
    }
    return 0;
}

static __always_inline bool has_many_refusals(__u64 hash, __u64 now_ns) {
    const struct recent_refusals* recent =
        lookup_index(&recent_refusals, set_of(hash, REFUSED_CLIENTS));
    return recent && recent->tag == (__u32)hash && now_ns < recent->hammering_until_ns;
}

static __always_inline void note_client_refused(const struct weir_address* client, __u64 now_ns) {
    note_refusal_of(hash_client(client), now_ns);
}

static __always_inline bool is_hammering(const struct weir_address* client, __u64 now_ns) {
    return has_many_refusals(hash_client(client), now_ns);
}

__noinline int note_cross_site_refusal(const struct weir_address* client, __u64 now_ns) {
    return client ? note_refusal_of(hash_cross_site(client), now_ns) : 0;
}

static __always_inline bool is_hammering_cross_site(const struct weir_address* client,
                                                    __u64 now_ns) {
    return has_many_refusals(hash_cross_site(client), now_ns);
}
