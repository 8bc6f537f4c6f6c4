/* Lets `status` see a port that gets connections, and no reports, no replies or no HTTP. */
#pragma once

#include "base/compiler.h"
#include "base/kernel.h"
#include "weir/layout.h"
#include "weir/port_activity.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 65536);
    __type(key, __u32);
    __type(value, struct weir_port_activity);
} port_activity SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct weir_strays);
} strays SEC(".maps");

static __always_inline void note_stray_from(__u32 ifindex) {
    struct weir_strays* seen = lookup_single(&strays);
    if (seen && seen->packets < WEIR_MANY_CONNECTIONS)
        *seen = (struct weir_strays){ifindex, seen->packets + 1};
}

static __always_inline void note_packet_to(__u16 port, bool opens_connection) {
    struct weir_port_activity* activity = lookup_index(&port_activity, port);
    if (activity && !activity->has_packets)
        activity->has_packets = true;
    if (activity && opens_connection && activity->connections < WEIR_MANY_CONNECTIONS)
        activity->connections++;
}

/* For a report. Once a port has had some visitors, theirs only read. */
static __always_inline void note_client_on(__u16 port, bool is_own) {
    struct weir_port_activity* activity = lookup_index(&port_activity, port);
    if (!activity)
        return;
    const __u8 lead = READ_ONCE(activity->own_lead);
    if (is_own ? lead < 2 * WEIR_MANY_CONNECTIONS : lead)
        activity->own_lead = is_own ? lead + 1 : lead - min_u64(lead, 9);
    if (!is_own && activity->visits < WEIR_MANY_CONNECTIONS)
        activity->visits++;
}

/* Once a second, so that the workers do not fight for the cache line. */
static __always_inline void note_report_on(__u16 port, __u64 now_ns) {
    struct weir_port_activity* activity = lookup_index(&port_activity, port);
    if (activity && activity->reported_at != weir_coarse(now_ns)) {
        activity->reported_at = weir_coarse(now_ns);
        activity->connections = 0;
    }
}

static __always_inline void note_unanswered_syn(__u16 port) {
    struct weir_port_activity* activity = lookup_index(&port_activity, port);
    if (activity && activity->unanswered_syns < WEIR_MANY_CONNECTIONS)
        activity->unanswered_syns++;
}

static __always_inline void note_answer_from(__u16 port) {
    struct weir_port_activity* activity = lookup_index(&port_activity, port);
    if (activity && activity->unanswered_syns)
        activity->unanswered_syns = 0;
}

static __always_inline void note_unseen_reply(__u16 port, __u64 now_ns) {
    struct weir_port_activity* activity = lookup_index(&port_activity, port);
    if (!activity)
        return;
    const bool is_lately = weir_coarse(now_ns) < activity->unseen_reply_at + WEIR_LATELY_S;
    activity->unseen_replies = is_lately ? min_u64(activity->unseen_replies + 1, 0xff) : 1;
    activity->unseen_reply_at = weir_coarse(now_ns);
}

/* The reply was only slower than a forged ACK. */
static __always_inline void note_overtaken_reply(__u16 port) {
    struct weir_port_activity* activity = lookup_index(&port_activity, port);
    if (activity)
        activity->unseen_replies = 0;
}

static __always_inline void note_not_http(__u16 port) {
    struct weir_port_activity* activity = lookup_index(&port_activity, port);
    if (activity && activity->not_http < WEIR_MANY_CONNECTIONS)
        activity->not_http++;
}

static __always_inline void note_http_from(__u16 port) {
    struct weir_port_activity* activity = lookup_index(&port_activity, port);
    if (activity && !activity->speaks_http)
        activity->speaks_http = true;
}
