/* Builds the packet that work->order asks for. It echoes none of the request. */
#pragma once

#include "orders.h"
#include "tcp_options.h"

#define REPLY_HOP_LIMIT 64
#define DONT_FRAGMENT 0x4000
#define RETRY_DIGITS 8
#define SAFE_SEGMENT_BYTES 1220

/*
 * An answer must fit the 152 bytes of headroom that the most sparing drivers leave. The texts are
 * padded with zeros to whole words.
 */
#define UNAVAILABLE "HTTP/1.1 503 Service Unavailable\r\nRetry-After: "
#define TOO_MANY "HTTP/1.1 429 Too Many Requests\r\nRetry-After: "
#define HEAD_END "\r\nCache-Control: no-store\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
static const struct {
    __u8 unavailable[48], too_many[48], head_end[72];
} __attribute__((aligned(8))) ANSWER_TEXTS = {UNAVAILABLE, TOO_MANY, HEAD_END};

INLINE __u8* tail_end(struct reply* reply) {
    return reply->tail + (LOAD(reply->tail_bytes) & 0x7f);
}

/* Returns what the word adds to the checksum, were it at an even place. */
INLINE __u64 put_word(__u8* to, __u64 word) {
    *(unaligned64*)to = word;
    return (word >> 32) + (__u32)word;
}

/* Takes in `bytes` that were put at the tail's end, and returns their sum at that place. */
INLINE __u64 grow_tail(struct reply* reply, __u32 bytes, __u64 sum) {
    const __u32 at = reply->tail_bytes;
    reply->tail_bytes = at + bytes;
    return sum << at % 2 * 8;
}

INLINE __u64 append(struct reply* reply, const __u8* padded, const __u32 bytes) {
    __u8* to = tail_end(reply);
    __u64 sum = 0;
#pragma unroll
    for (__u32 at = 0; at < bytes; at += 8)
        sum += put_word(to + at, raw64(padded + at));
    return grow_tail(reply, bytes, sum);
}

/* Returns its part of the checksum, most of which the compiler works out. */
INLINE __u64 append_answer(struct reply* reply, __u32 status, __u32 retry_after_s) {
    __u64 sum = status == 429 ? append(reply, ANSWER_TEXTS.too_many, sizeof(TOO_MANY) - 1)
                              : append(reply, ANSWER_TEXTS.unavailable, sizeof(UNAVAILABLE) - 1);
    __u64 digits = 0;
    __u32 count = 0;
    do {
        digits = digits << 8 | ('0' + retry_after_s % 10);
        retry_after_s /= 10;
    } while (++count < RETRY_DIGITS && retry_after_s);
    sum += grow_tail(reply, count, put_word(tail_end(reply), digits));
    return sum + append(reply, ANSWER_TEXTS.head_end, sizeof(HEAD_END) - 1);
}

INLINE __u16 fold(__u64 sum) {
    sum = (sum & 0xffffffff) + (sum >> 32);
    sum = (sum & 0xffff) + (sum >> 16);
    sum = (sum & 0xffff) + (sum >> 16);
    return sum + (sum >> 16);
}

INLINE __u32 segment_bytes(const struct reply* reply) { return TCP_BYTES + reply->tail_bytes; }

INLINE __u64 put32(unaligned32* to, __u32 word) {
    STORE(*to, word);
    return word;
}

/* Writes the IP header. Returns the sum of TCP's pseudo-header. */
INLINE __u64 compose_ip(const struct work* work, bool back, __u32 family, unaligned32* ip) {
    const struct packet* packet = &work->packet;
    const struct weir_address* from = back ? &packet->destination : &packet->source;
    const struct weir_address* to = back ? &packet->source : &packet->destination;
    const __u32 hops = back ? REPLY_HOP_LIMIT : packet->hop_limit;
    const __u32 bytes = segment_bytes(&work->reply);
    __u64 addresses = 0;
    if (family == WEIR_IPV4) {
        addresses = put32(ip + 3, from->words[0]) + put32(ip + 4, to->words[0]);
        const __u32 hops_and_protocol = hops | IPPROTO_TCP << 8;
        const __u64 sum = put32(ip, swap32(0x45000000 | (IPV4_BYTES + bytes))) +
                          put32(ip + 1, swap32(DONT_FRAGMENT)) + hops_and_protocol + addresses;
        put32(ip + 2, hops_and_protocol | (__u32)(__u16)~fold(sum) << 16);
    } else {
        put32(ip, swap32(0x60000000));
        put32(ip + 1, swap32(bytes << 16 | IPPROTO_TCP << 8 | hops));
#pragma unroll
        for (__u64 word = 0; word < 4; word++) {
            addresses += put32(ip + 2 + word, ((const unaligned32*)from)[word]);
            addresses += put32(ip + 6 + word, ((const unaligned32*)to)[word]);
            OPAQUE(addresses); /* Or clang loads every word first, onto the stack. */
        }
    }
    return addresses + swap16(IPPROTO_TCP) + swap16(bytes);
}

/* The client's echo is the newest server time that it knows, so it will not find it too old. */
INLINE __u64 append_timestamp(struct reply* reply, const struct tcp_options* options) {
    unaligned32* words = (unaligned32*)reply->tail;
    reply->tail_bytes = TIMESTAMP_BYTES;
    return put32(words, swap32(PADDED_TIMESTAMP)) + put32(words + 1, options->echo) +
           put32(words + 2, options->timestamp);
}

INLINE __u64 append_own_options(struct reply* reply, const struct tcp_options* options) {
    __u64 sum = 0;
    reply->tail_bytes = options->length;
#pragma nounroll
    for (__u32 at = 0; at < MAX_OPTION_BYTES && at < LOAD(options->length); at += 4)
        sum += put32((unaligned32*)(reply->tail + at), raw32(options->bytes + at));
    return sum;
}

/* Writes the options and the payload into work->reply, which settles the packet's length. */
INLINE void compose_tail(struct work* work, enum order_kind kind) {
    struct reply* reply = &work->reply;
    __u64 sum = 0;
    reply->tail_bytes = 0;
    if (kind == ORDER_SYN_ACK) {
        /* A segment size that fits every path, and no option that would have to be remembered. */
        sum = put32((unaligned32*)reply->tail, swap32(0x02040000 | SAFE_SEGMENT_BYTES));
        reply->tail_bytes = 4;
    } else if (kind == ORDER_PLAIN_SYN) {
        sum = append_own_options(reply, &work->options);
    } else if (goes_back(kind) && work->options.has_timestamp) {
        sum = append_timestamp(reply, &work->options);
    }
    reply->header_bytes = segment_bytes(reply);
    if (kind == ORDER_ANSWER)
        sum += append_answer(reply, work->order.status, work->order.retry_after_s);
    reply->tail_sum = sum;
}

INLINE __u8 flags_for(const struct work* work, enum order_kind kind) {
    switch (kind) {
    case ORDER_SYN_ACK:
        return TCP_SYN | TCP_ACK;
    case ORDER_CLOSE:
        return TCP_ACK | TCP_FIN;
    case ORDER_ANSWER:
        return TCP_ACK | TCP_PSH | TCP_FIN;
    case ORDER_ACKNOWLEDGE:
        return TCP_ACK;
    case ORDER_RESET_CLIENT:
        return TCP_ACK | TCP_RST;
    case ORDER_PLAIN_SYN:
        return work->order.tcp_flags & ~(TCP_PSH | TCP_FIN);
    default:
        return TCP_RST;
    }
}

/* Writes the TCP header with its checksum at zero. Returns the sum of the segment. */
INLINE __u64 compose_tcp(const struct work* work, enum order_kind kind, unaligned32* tcp) {
    const struct packet* packet = &work->packet;
    const struct order* order = &work->order;
    const bool back = goes_back(kind);
    const __u8 flags = flags_for(work, kind);
    const __u32 window = kind == ORDER_PLAIN_SYN ? packet->window : flags & TCP_RST ? 0 : 0xffff;
    const __u32 ports = (__u32)packet->source_port << 16 | packet->destination_port;
    __u64 sum = work->reply.tail_sum;
    sum += put32(tcp, swap32(back ? ports << 16 | ports >> 16 : ports));
    sum += put32(tcp + 1, swap32(back ? order->seq : order->server_seq));
    sum += put32(tcp + 2, back ? swap32(order->ack) : 0);
    sum += put32(tcp + 3, swap32(work->reply.header_bytes / 4 << 28 | flags << 16 | window));
    return sum + put32(tcp + 4, 0);
}

/* Writes both headers, finished. */
INLINE void compose_headers(const struct work* work, __u32 family, unaligned32* ip,
                            unaligned32* tcp) {
    const __u8 kind = work->order.kind;
    const __u64 sum = compose_ip(work, goes_back(kind), family, ip) + compose_tcp(work, kind, tcp);
    put32(tcp + 4, (__u16)~fold(sum));
}

INLINE void swap_link_addresses(__u8* link) {
    __u8 destination[ETH_ALEN];
    __builtin_memcpy(destination, link, ETH_ALEN);
    __builtin_memcpy(link, link + ETH_ALEN, ETH_ALEN);
    __builtin_memcpy(link + ETH_ALEN, destination, ETH_ALEN);
}

INLINE bool store_bytes(void* context, enum hook hook, __u32 offset, void* from, __u64 bytes,
                        __u32 most) {
    if (!bound_length(&bytes, most))
        return false;
    return (hook == AT_XDP ? bpf_xdp_store_bytes(context, offset, from, bytes)
                           : bpf_skb_store_bytes(context, offset, from, bytes, 0)) == 0;
}

INLINE bool store_composed(void* context, enum hook hook, struct work* work) {
    const __u32 ip_offset = work->packet.ip_offset;
    const __u32 ip_bytes = bare_ip_bytes(work->packet.family);
    struct reply* reply = &work->reply;
    return store_bytes(context, hook, ip_offset, reply->ip, ip_bytes, IPV6_BYTES) &&
           store_bytes(context, hook, ip_offset + ip_bytes, reply->tcp, segment_bytes(reply),
                       TCP_BYTES + MAX_REPLY_TAIL);
}
