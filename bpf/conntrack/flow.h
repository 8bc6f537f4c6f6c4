/*
 * What is known of one proved connection. The server's acknowledgement is the one number here that
 * the client cannot choose, so everything else is measured from it.
 */
#pragma once

#include "base/compiler.h"
#include "conntrack/flow_state.h"
#include "http/framer.h"

enum client_flag {
    CLIENT_SPOKE_HTTP = 1 << 0,
    CLIENT_CHARGED = 1 << 1, /* For the request that is being read. */
    CLIENT_PIPELINED = 1 << 2,
    CLIENT_PARTIAL_HEAD = 1 << 3, /* It has an entry in partial_heads. */
    CLIENT_PICKED_UP = 1 << 4, /* weir missed its earlier bytes, and has read no request since. */
    CLIENT_OVERDRAWN = 1 << 5, /* A request that it hid would have been refused. */
    CLIENT_ASKED_HEAD = HTTP_IS_HEAD,
    CLIENT_ASKED_CONNECT = HTTP_IS_CONNECT,
};

struct client_side {
    struct http_framer framer;
    __u32 next;     /* The first byte that the framer has not read or skipped. */
    __u32 turn_seq; /* The server's `next` when the client last began to speak. */
    __u32 refused_seq;
    __u16 requests;
    __u8 flags;
    __u8 doubtful_turns; /* Of a joined flow: those that may have begun in a request. */
};

enum server_flag {
    SERVER_SPOKE_HTTP = 1 << 0,
    SERVER_INTERIM = 1 << 1,        /* Its last word was a 1xx, so a body may follow. */
    SERVER_MAYBE_BODILESS = 1 << 2, /* The last head may have answered a HEAD. */
    SERVER_UNTIL_CLOSE = 1 << 3,
    SERVER_TUNNEL = 1 << 4, /* It accepted an upgrade or a CONNECT, or never spoke HTTP. */
    SERVER_AWAITED =
        1 << 5, /* A request has claims in awaited_responses, or had when it was cut off. */
};

struct server_side {
    struct http_framer framer;
    __u32 next;
    __u32 acked;        /* What the server has acknowledged. */
    __u32 client_acked; /* What the client has. */
    __u16 responses;
    __u8 flags;
    __u8 may_owe; /* Responses to requests that weir has missed, or has lost count of. */
};

/* What `may_owe` is when weir joins a connection. */
#define DEEPEST_PIPELINE 255

/* Whether the connection was meant for the responder, and got there. */
enum flow_redirect { REDIRECT_NONE, REDIRECT_MISSED, REDIRECT_DONE };

enum flow_flag {
    FLOW_RESET_DUE = 1 << 0, /* The server has yet to be told of a refusal. */
    FLOW_RESET_UNSURE =
        1 << 1, /* It may not take the reset, or has half a request if that is lost. */
    FLOW_LONE_SEGMENT = 1 << 2,  /* All that is unacknowledged is one segment of whole requests. */
    FLOW_REWOUND = 1 << 3,       /* That segment came again with other bytes. */
    FLOW_UNCONFIRMED = 1 << 4,   /* The server has sent nothing since its SYN-ACK. */
    FLOW_CLIENT_CLOSED = 1 << 5, /* It may have, or either end has sent a reset. */
    FLOW_FIN_UNSEEN = 1 << 6, /* The server took what weir did not see, which may end in a FIN. */
};

struct flow {
    __u64 hash;
    __u64 lock; /* Guards the flow, its copies and its partial head. */
    struct client_side client;
    struct server_side server;
    __u64 refused_until_ns;
    __u32 copies_end; /* Its copies lie between server.acked and here. */
    __u32 seen_s;
    __u32 refused_generation;
    __u16 status;
    __u16 source_tag; /* A hash of the client's address. */
    struct flow_state state;
    __u8 redirect;
    __u8 flags;
    __u8 has_no_room; /* For the segment in hand, among the buffers. */
};
_Static_assert(sizeof(struct flow) == 128, "a flow is two cache lines");

/* Positive if `seq` comes after `other`, across a wrap too. */
static __always_inline __s32 seq_distance(__u32 seq, __u32 other) { return (__s32)(seq - other); }

static __always_inline bool before(__u32 seq, __u32 other) { return seq_distance(seq, other) < 0; }
static __always_inline bool after(__u32 seq, __u32 other) { return seq_distance(seq, other) > 0; }
static __always_inline __u32 later_of(__u32 seq, __u32 other) {
    return after(seq, other) ? seq : other;
}
static __always_inline __u32 earlier_of(__u32 seq, __u32 other) {
    return before(seq, other) ? seq : other;
}

/* Whether the server has taken every byte that weir's framing rests on, and none waits its turn. */
static __always_inline bool is_settled(const struct flow* flow) {
    return flow->copies_end == flow->server.acked;
}

/* Responses beyond the requests that were charged. Negative while the server owes one. */
static __always_inline int unpaid_responses(const struct server_side* server,
                                            const struct client_side* client) {
    return (__s16)(server->responses - client->requests);
}

/* Whether the server has said all that it had to say. */
static __always_inline bool server_is_idle(const struct server_side* server,
                                           const struct client_side* client) {
    if (server->flags & (SERVER_UNTIL_CLOSE | SERVER_TUNNEL))
        return false;
    /* Responses that cannot be framed leave one sign: that the server has spoken. */
    if (server->framer.state == HTTP_LOST)
        return server->next != client->turn_seq;
    return unpaid_responses(server, client) >= 0 && server->framer.state == HTTP_RESPONSE_START &&
           !server->framer.matched && !server->framer.skip;
}

/* The one sequence number at which the server takes a reset, unless a segment was lost. */
static __always_inline __u32 server_expects(const struct flow* flow) {
    return later_of(flow->server.acked, flow->client.next);
}

/* Whether weir could follow the connection again from the server's acknowledgement alone. */
static __always_inline bool can_resume(const struct flow* flow) {
    const struct client_side* client = &flow->client;
    if (flow->state.closure == FLOW_SAW_SERVER_FIN || flow->redirect == REDIRECT_DONE)
        return true;
    if (is_refused(&flow->state))
        return !(flow->flags & (FLOW_RESET_DUE | FLOW_RESET_UNSURE));
    if (flow->state.phase == FLOW_OUT_OF_SYNC)
        return (client->flags & CLIENT_PICKED_UP) && is_settled(flow);
    return is_settled(flow) &&
           (flow->state.phase != FLOW_FRAMED || (http_is_between_requests(&client->framer) &&
                                                 !before(flow->server.acked, client->next)));
}
