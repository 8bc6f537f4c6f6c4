/* Builds the packet that a reply action asks for. It echoes none of the request. */
#pragma once

#include "base/compiler.h"
#include "parse/frame_bytes.h"
#include "parse/headers.h"
#include "parse/packet.h"
#include "parse/tcp_options.h"
#include "reply/action.h"
#include "weir/layout.h"

#define MAX_REPLY_TAIL 144
/* A reset or a probe must reach the server, whatever the client chose. */
#define LEAST_HOPS 16
#define RETRY_DIGITS 8
#define SAFE_SEGMENT_BYTES 1220

/*
 * A reply that is being put together: first its options are read, then its tail and headers made.
 */
struct composer {
    struct tcp_options options; /* Those of the packet in hand. */
    __u8 link[MAX_LINK_BYTES + 2];
    struct ipv6hdr ip; /* Or a struct iphdr. */
    struct tcphdr tcp;
    __u8 tail[MAX_REPLY_TAIL]; /* Options, then the payload. */
    __u8 overrun[128];         /* Lets the verifier see that a masked index is in bounds. */
    __u32 tail_bytes;
    __u32 header_bytes; /* TCP's, with its options. */
    __u32 tokens_issued;
    __u64 tail_sum;
};

/*
 * An answer fits the 152 bytes of headroom that most drivers leave. The texts are
 * padded with zeros to whole words.
 */
#define UNAVAILABLE "HTTP/1.1 503 Service Unavailable\r\nRetry-After: "
#define TOO_MANY "HTTP/1.1 429 Too Many Requests\r\nRetry-After: "
#define HEAD_END "\r\nCache-Control: no-store\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
static const struct {
    __u8 unavailable[48], too_many[48], head_end[72];
} __attribute__((aligned(8))) ANSWER_TEXTS = {UNAVAILABLE, TOO_MANY, HEAD_END};

/* Both return what the word adds to the checksum, were it at an even place. */
static __always_inline __u64 put64(void* to, __u64 word) {
    *(unaligned64*)to = word;
    return (word >> 32) + (__u32)word;
}

static __always_inline __u64 put32(void* to, __u32 word) {
    WRITE_ONCE(*(unaligned32*)to, word);
    return word;
}

static __always_inline __u16 fold(__u64 sum) {
    sum = (sum & 0xffffffff) + (sum >> 32);
    sum = (sum & 0xffff) + (sum >> 16);
    sum = (sum & 0xffff) + (sum >> 16);
    return sum + (sum >> 16);
}

static __always_inline __u8* tail_end(struct composer* composer) {
    return composer->tail + (READ_ONCE(composer->tail_bytes) & 0x7f);
}

/* Takes in `bytes` that were put at the tail's end, and returns their sum at that place. */
static __always_inline __u64 grow_tail(struct composer* composer, __u32 bytes, __u64 sum) {
    const __u32 at = composer->tail_bytes;
    composer->tail_bytes = at + bytes;
    return sum << at % 2 * 8;
}

static __always_inline __u64 append(struct composer* composer, const __u8* padded,
                                    const __u32 bytes) {
    __u8* to = tail_end(composer);
    __u64 sum = 0;
#pragma unroll
    for (__u32 at = 0; at < bytes; at += 8)
        sum += put64(to + at, load64(padded + at));
    return grow_tail(composer, bytes, sum);
}

/* Returns its part of the checksum, most of which the compiler works out. */
static __always_inline __u64 append_answer(struct composer* composer, __u32 status,
                                           __u32 retry_after_s) {
    __u64 sum = status == 429 ? append(composer, ANSWER_TEXTS.too_many, sizeof(TOO_MANY) - 1)
                              : append(composer, ANSWER_TEXTS.unavailable, sizeof(UNAVAILABLE) - 1);
    __u64 digits = 0;
    __u32 count = 0;
    do {
        digits = digits << 8 | ('0' + retry_after_s % 10);
        retry_after_s /= 10;
    } while (++count < RETRY_DIGITS && retry_after_s);
    sum += grow_tail(composer, count, put64(tail_end(composer), digits));
    return sum + append(composer, ANSWER_TEXTS.head_end, sizeof(HEAD_END) - 1);
}

/* The client's echo is the newest server time that it knows, so it will not find it too old. */
static __always_inline __u64 append_timestamp(struct composer* composer) {
    unaligned32* words = (unaligned32*)composer->tail;
    composer->tail_bytes = TCPOLEN_TSTAMP_ALIGNED;
    return put32(words, bpf_htonl(PADDED_TIMESTAMP)) + put32(words + 1, composer->options.echo) +
           put32(words + 2, composer->options.timestamp);
}

static __always_inline __u64 append_own_options(struct composer* composer) {
    const struct tcp_options* options = &composer->options;
    __u64 sum = 0;
    composer->tail_bytes = options->length;
#pragma nounroll
    for (__u32 at = 0; at < MAX_TCP_OPTION_SPACE && at < READ_ONCE(options->length); at += 4)
        sum += put32(composer->tail + at, load32(options->bytes + at));
    return sum;
}

static __always_inline __u32 segment_bytes(const struct composer* composer) {
    return sizeof(struct tcphdr) + composer->tail_bytes;
}

/* Writes the options and the payload, which settles the packet's length. It comes first. */
static __always_inline void compose_tail(struct composer* composer,
                                         const struct reply_action* action, enum reply_kind kind) {
    __u64 sum = 0;
    composer->tail_bytes = 0;
    if (kind == REPLY_SYN_ACK) {
        /* A segment size that fits every path, and no option that would have to be remembered. */
        sum = put32(composer->tail,
                    bpf_htonl(TCPOPT_MSS << 24 | TCPOLEN_MSS << 16 | SAFE_SEGMENT_BYTES));
        composer->tail_bytes = TCPOLEN_MSS;
    } else if (kind == REPLY_STRIPPED_SYN) {
        sum = append_own_options(composer);
    } else if (goes_back(kind) && !answers_syn(action) && composer->options.has_timestamp) {
        sum = append_timestamp(composer);
    }
    composer->header_bytes = segment_bytes(composer);
    if (kind == REPLY_ANSWER)
        sum += append_answer(composer, action->status, action->retry_after_s);
    composer->tail_sum = sum;
}

/* Headers are written a word at a time, at the first field of each, and summed on the way. */
static __always_inline __u64 compose_ipv4(struct iphdr* ip, const struct weir_address* from,
                                          const struct weir_address* to, __u32 ttl, __u32 bytes) {
    const __u64 addresses = put32(&ip->saddr, from->words[0]) + put32(&ip->daddr, to->words[0]);
    const __u32 ttl_and_protocol = ttl | IPPROTO_TCP << 8;
    const __u64 sum =
        put32(ip, bpf_htonl(IPVERSION << 28 | sizeof(*ip) / 4 << 24 | (sizeof(*ip) + bytes))) +
        put32(&ip->id, bpf_htonl(IP_DF)) + ttl_and_protocol + addresses;
    put32(&ip->ttl, ttl_and_protocol | (__u32)(__u16)~fold(sum) << 16);
    return addresses;
}

static __always_inline __u64 compose_ipv6(struct ipv6hdr* ip, const struct weir_address* from,
                                          const struct weir_address* to, __u32 hop_limit,
                                          __u32 bytes) {
    __u64 addresses = 0;
    put32(ip, bpf_htonl(6 << 28));
    put32(&ip->payload_len, bpf_htonl(bytes << 16 | IPPROTO_TCP << 8 | hop_limit));
#pragma unroll
    for (__u64 word = 0; word < 4; word++) {
        addresses += put32(&ip->saddr.in6_u.u6_addr32[word], ((const unaligned32*)from)[word]);
        addresses += put32(&ip->daddr.in6_u.u6_addr32[word], ((const unaligned32*)to)[word]);
        barrier_var(addresses); /* Or clang loads every word first, onto the stack. */
    }
    return addresses;
}

/* Writes the IP header for a segment of `bytes`. Returns the sum of TCP's pseudo-header. */
static __always_inline __u64 compose_ip(void* ip, const struct packet* packet, __u32 family,
                                        bool back, __u32 bytes) {
    const struct weir_address* from = back ? &packet->destination : &packet->source;
    const struct weir_address* to = back ? &packet->source : &packet->destination;
    const __u32 hops = back ? IPDEFTTL : max_u64(packet->hop_limit, LEAST_HOPS);
    const __u64 addresses = family == WEIR_IPV4 ? compose_ipv4(ip, from, to, hops, bytes)
                                                : compose_ipv6(ip, from, to, hops, bytes);
    return addresses + bpf_htons(IPPROTO_TCP) + bpf_htons(bytes);
}

static __always_inline __u8 flags_for(const struct reply_action* action, enum reply_kind kind) {
    switch (kind) {
    case REPLY_SYN_ACK:
        return TCPHDR_SYN | TCPHDR_ACK;
    case REPLY_CLOSE:
        return TCPHDR_ACK | TCPHDR_FIN;
    case REPLY_ANSWER:
        return TCPHDR_ACK | TCPHDR_PSH | TCPHDR_FIN;
    case REPLY_ACKNOWLEDGE:
    case REPLY_PROBE:
        return TCPHDR_ACK;
    case REPLY_RESET_CLIENT:
        return TCPHDR_ACK | TCPHDR_RST;
    case REPLY_STRIPPED_SYN:
        return action->tcp_flags & ~(TCPHDR_PSH | TCPHDR_FIN);
    default:
        return TCPHDR_RST;
    }
}

/* Writes the TCP header with its checksum at zero. Returns the sum of the segment. */
static __always_inline __u64 compose_tcp(struct tcphdr* tcp, const struct composer* composer,
                                         const struct packet* packet,
                                         const struct reply_action* action, enum reply_kind kind) {
    const bool back = goes_back(kind);
    const __u8 flags = flags_for(action, kind);
    const __u32 window = flags & TCPHDR_RST ? 0 : back ? 0xffff : packet->window;
    const __u32 ports = (__u32)packet->source_port << 16 | packet->destination_port;
    __u64 sum = composer->tail_sum;
    sum += put32(&tcp->source, bpf_htonl(back ? ports << 16 | ports >> 16 : ports));
    sum += put32(&tcp->seq, bpf_htonl(back ? action->seq : action->server_seq));
    sum += put32(&tcp->ack_seq, back || kind == REPLY_PROBE ? bpf_htonl(action->ack) : 0);
    sum += put32(&tcp_flag_word(tcp),
                 bpf_htonl(composer->header_bytes / 4 << 28 | flags << 16 | window));
    return sum + put32(&tcp->check, 0);
}

/* Writes both headers, finished. */
static __always_inline void compose_headers(void* ip, struct tcphdr* tcp, __u32 family,
                                            const struct composer* composer,
                                            const struct packet* packet,
                                            const struct reply_action* action) {
    const __u8 kind = action->kind;
    const __u64 sum = compose_ip(ip, packet, family, goes_back(kind), segment_bytes(composer)) +
                      compose_tcp(tcp, composer, packet, action, kind);
    put32(&tcp->check, (__u16)~fold(sum));
}

static __always_inline void swap_link_addresses(struct ethhdr* link) {
    __u8 destination[ETH_ALEN];
    __builtin_memcpy(destination, link->h_dest, ETH_ALEN);
    __builtin_memcpy(link->h_dest, link->h_source, ETH_ALEN);
    __builtin_memcpy(link->h_source, destination, ETH_ALEN);
}

/* Copies the composer's own headers and tail into the frame. */
static __always_inline bool store_composed(void* frame, enum hook hook, struct composer* composer,
                                           const struct packet* packet) {
    const __u32 ip_bytes = ip_header_bytes(packet->family);
    return store_bytes(frame, hook, packet->ip_offset, &composer->ip, ip_bytes,
                       sizeof(composer->ip)) &&
           store_bytes(frame, hook, packet->ip_offset + ip_bytes, &composer->tcp,
                       segment_bytes(composer), sizeof(composer->tcp) + MAX_REPLY_TAIL);
}
