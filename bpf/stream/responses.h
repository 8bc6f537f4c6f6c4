/* Frames the server's responses, to know when it is between them and whether it took an upgrade. */
#pragma once

#include "base/compiler.h"
#include "base/kernel.h"
#include "conntrack/awaited_responses.h"
#include "conntrack/flow.h"
#include "conntrack/flow_state.h"
#include "http/framer.h"
#include "http/framer_step.h"
#include "parse/frame_bytes.h"
#include "parse/packet.h"
#include "stream/payload.h"

#define STATUS_SWITCHING_PROTOCOLS 101
#define STATUS_REQUEST_TIMEOUT 408

/* Works on a copy of the server's half, which is near the text and so in the CPU's cache. */
struct response_reader {
    struct server_side server;
    struct payload payload;
};

struct response_loop {
    void* frame;
    struct response_reader* reader;
    const struct flow* flow;
};

/* Whether the flow's last request is the one being answered. */
static __always_inline bool knows_method(const struct flow* flow) {
    return flow->state.phase == FLOW_FRAMED &&
           !(flow->client.flags & (CLIENT_PIPELINED | CLIENT_PICKED_UP));
}

static __always_inline int take_response_head(struct server_side* server, const struct flow* flow) {
    const struct client_side* client = &flow->client;
    struct http_framer* framer = &server->framer;
    const __u16 status = framer->status;
    if (status < 200 && status != STATUS_SWITCHING_PROTOCOLS) {
        server->flags |= SERVER_INTERIM;
        http_await_message(framer);
        return LOOP_CONTINUE;
    }
    server->flags &= ~SERVER_INTERIM;
    /* A server may send a time-out on a connection that asked nothing. */
    if (status != STATUS_REQUEST_TIMEOUT || unpaid_responses(server, client) < 0)
        server->responses++;
    const bool answers_last =
        server->responses == client->requests && !http_in_head(&client->framer);
    if (status == STATUS_SWITCHING_PROTOCOLS ||
        (status < 300 && answers_last && (client->flags & CLIENT_ASKED_CONNECT))) {
        server->flags |= SERVER_TUNNEL;
        return LOOP_BREAK;
    }

    if (status == 204 || status == 304 ||
        (knows_method(flow) && (client->flags & CLIENT_ASKED_HEAD))) {
        http_await_message(framer);
    } else if (!http_begin_body(framer)) {
        server->flags |= knows_method(flow) ? SERVER_UNTIL_CLOSE : 0;
        return LOOP_BREAK;
    } else if (!knows_method(flow)) {
        server->flags |= SERVER_MAYBE_BODILESS;
    }
    server->flags |= SERVER_SPOKE_HTTP;
    return LOOP_CONTINUE;
}

/* The answer to a HEAD states a length, and then the next response comes in the body's place. */
static __always_inline void check_for_body(void* frame, enum hook hook,
                                           struct response_reader* reader) {
    struct server_side* server = &reader->server;
    const __u32 position = payload_position(&reader->payload);
    if (position >= reader->payload.bytes)
        return;
    server->flags &= ~SERVER_MAYBE_BODILESS;
    __u64 start = 0;
    if (load_bytes(frame, hook, reader->payload.frame_offset + position, &start, 7, 7) &&
        start == load64(HTTP_TEXTS.version)) {
        server->framer.skip = 0;
        http_await_message(&server->framer);
    }
}

static __always_inline bool has_more_to_read(struct response_reader* reader) {
    return (reader->server.flags & SERVER_MAYBE_BODILESS) ||
           skip_body(&reader->payload, &reader->server.framer);
}

static __always_inline int read_response_text(const struct response_loop* loop, enum hook hook) {
    struct response_reader* reader = loop->reader;
    struct server_side* server = &reader->server;
    if (server->flags & SERVER_MAYBE_BODILESS)
        check_for_body(loop->frame, hook, reader);
    if (!refill_text(loop->frame, hook, &reader->payload, &server->framer))
        return LOOP_BREAK;
    switch (http_step(&server->framer, &reader->payload.text)) {
    case HTTP_FIRST_LINE:
        /* At once, since a client need not take the rest of the head. */
        if (unlikely(server->flags & SERVER_AWAITED) && server->framer.status >= 200)
            note_status(loop->flow->hash, server->responses + 1, server->framer.status);
        return LOOP_CONTINUE;
    case HTTP_HEAD_ENDED:
        return take_response_head(server, loop->flow) == LOOP_CONTINUE && has_more_to_read(reader)
                   ? LOOP_CONTINUE
                   : LOOP_BREAK;
    case HTTP_NOT_HTTP:
        /* Neither end began with HTTP. */
        if (loop->flow->state.phase != FLOW_FRAMED && !(server->flags & SERVER_SPOKE_HTTP) &&
            !(loop->flow->client.flags & (CLIENT_SPOKE_HTTP | CLIENT_PICKED_UP)))
            server->flags |= SERVER_TUNNEL;
        return LOOP_BREAK;
    default:
        return LOOP_CONTINUE;
    }
}

static long response_step_at_tc(__u64 step, const struct response_loop* loop) {
    return loop_result(read_response_text(loop, AT_TC));
}

static long response_step_at_xdp(__u64 step, const struct response_loop* loop) {
    return loop_result(read_response_text(loop, AT_XDP));
}

/* Readies the reader for a segment with new bytes. Returns whether any need reading. */
__noinline int begin_response_segment(struct response_reader* reader, const struct packet* packet,
                                      const struct flow* flow) {
    if (!reader || !packet || !flow)
        return false;
    reader->server = flow->server;
    struct server_side* server = &reader->server;
    struct http_framer* framer = &server->framer;
    if (server->flags & (SERVER_TUNNEL | SERVER_UNTIL_CLOSE))
        return false;

    const __s32 hole = seq_distance(packet->seq, server->next);
    if (hole > 0 && (__u64)hole <= framer->skip)
        framer->skip -= hole;
    else if (hole > 0)
        http_give_up(framer);
    if (framer->state == HTTP_LOST) {
        server->flags &= ~(SERVER_INTERIM | SERVER_MAYBE_BODILESS);
        /* With no response due, this is the middle of a body, whatever it looks like. */
        if (hole < 0 ||
            (flow->state.phase == FLOW_FRAMED && unpaid_responses(server, &flow->client) >= 0))
            return false;
        http_await_message(framer);
    }
    open_payload(&reader->payload, packet, hole < 0 ? -hole : 0);
    return has_more_to_read(reader);
}

/* The head that accepts a tunnel may be lost on its way here, and come after the tunnel's bytes. */
static __always_inline bool opens_tunnel_late(void* frame, enum hook hook,
                                              const struct packet* packet,
                                              const struct flow* flow) {
    if (likely(flow->server.framer.state != HTTP_LOST) || packet->seq != flow->client.turn_seq ||
        !knows_method(flow) || unpaid_responses(&flow->server, &flow->client) >= 0)
        return false;
    __u32 status = 0; /* As text, after "HTTP/1.1". */
    load_bytes(frame, hook, packet->payload_offset + 8, &status, sizeof(status), sizeof(status));
    return status == 0x31303120 ||                                                   /* " 101" */
           ((flow->client.flags & CLIENT_ASKED_CONNECT) && (__u16)status == 0x3220); /* " 2" */
}

static __always_inline void read_responses(void* frame, enum hook hook,
                                           struct response_reader* reader,
                                           const struct packet* packet, struct flow* flow) {
    if (begin_response_segment(reader, packet, flow)) {
        struct response_loop loop = {frame, reader, flow};
        bpf_loop(MAX_STEPS, hook == AT_TC ? response_step_at_tc : response_step_at_xdp, &loop, 0);
    }
    reader->server.next = segment_end(packet);
    flow->server = reader->server;
}
