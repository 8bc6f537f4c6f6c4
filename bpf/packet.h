/* Frame -> addresses, ports and offsets. Calls no helper and touches no map. */
#pragma once

#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/in6.h>

#include "compiler.h"
#include "weir/ruleset.h"

#define MAX_VLAN_TAGS 8
#define MAX_EXTENSION_HEADERS 8
#define MAX_LINK_BYTES (ETH_HLEN + 4 * MAX_VLAN_TAGS)
#define MAX_HEADER_BYTES 1024
#define IPV4_BYTES 20
#define IPV6_BYTES 40
#define TCP_BYTES 20
#define UDP_BYTES 8
#define ICMP_BYTES 8

enum tcp_flag {
    TCP_FIN = 0x01,
    TCP_SYN = 0x02,
    TCP_RST = 0x04,
    TCP_PSH = 0x08,
    TCP_ACK = 0x10,
    TCP_URG = 0x20
};

enum packet_trait {
    TRAIT_TAGGED = 1 << 0,
    TRAIT_OPTIONS = 1 << 1,
    TRAIT_EXTENSIONS = 1 << 2,
    TRAIT_FIRST_FRAGMENT = 1 << 3,
    TRAIT_MAPPED = 1 << 4,
    TRAIT_TINY_FRAGMENT = 1 << 5, /* Has its ports, but not the whole transport header. */
};

enum parse_result {
    PARSED,
    PARSE_OTHER_PROTOCOL,
    PARSE_NOT_IP,
    PARSE_ARP,
    PARSE_NEIGHBOUR_DISCOVERY,
    PARSE_PATH_MTU,
    PARSE_MALFORMED,
    PARSE_TRUNCATED,
    PARSE_LATER_FRAGMENT,
    /* The kernel may deliver these three, and their ports cannot be read. */
    PARSE_VLAN_TOO_DEEP,
    PARSE_HEADERS_TOO_LONG,
    PARSE_TINY_FRAGMENT,
};

struct packet {
    struct weir_address source;
    struct weir_address destination;
    __u32 frame_bytes; /* Set by the caller: all buffers together. */
    __u32 ip_bytes;
    __u32 payload_bytes; /* This and the next two are TCP's. */
    __u32 seq;
    __u32 ack;
    __u32 fragment_id;
    __u16 ip_offset;
    __u16 transport_offset;
    __u16 payload_offset;
    __u16 source_port;
    __u16 destination_port;
    __u16 window;
    __u8 family;
    __u8 protocol;
    __u8 tcp_flags;
    __u8 traits;
    __u8 ip_protocol;
    __u8 hop_limit;
};

/* Null unless `bytes` bytes at `offset` lie in the first buffer. */
INLINE const __u8* header_at(const __u8* data, const __u8* end, __u64 offset, __u32 bytes) {
    OPAQUE(offset);
    if (offset > MAX_HEADER_BYTES)
        return NULL;
    const __u8* header = data + offset;
    OPAQUE(header);
    return header + bytes <= end ? header : NULL;
}

INLINE __u32 bare_ip_bytes(__u32 family) { return family == WEIR_IPV4 ? IPV4_BYTES : IPV6_BYTES; }

INLINE bool is_vlan(__u16 ether_type) {
    return ether_type == ETH_P_8021Q || ether_type == ETH_P_8021AD;
}

/* A length of zero is how the kernel marks a merged packet of more than 64 KiB. */
INLINE enum parse_result take_ip_length(struct packet* packet, __u32 stated, bool unstated) {
    const __u32 present = packet->frame_bytes - packet->ip_offset;
    packet->ip_bytes = unstated && present > 0xffff ? present : stated;
    return packet->ip_bytes > present ? PARSE_TRUNCATED : PARSED;
}

INLINE enum parse_result parse_ipv4(const __u8* data, const __u8* end, struct packet* packet) {
    const __u8* ip = header_at(data, end, packet->ip_offset, IPV4_BYTES);
    if (!ip)
        return PARSE_TRUNCATED;
    const __u32 header_bytes = (ip[0] & 0x0f) * 4;
    const __u16 length = big16(ip + 2);
    if (take_ip_length(packet, length, length == 0) != PARSED)
        return PARSE_TRUNCATED;
    if (ip[0] >> 4 != 4 || header_bytes < IPV4_BYTES || packet->ip_bytes < header_bytes)
        return PARSE_MALFORMED;

    packet->family = WEIR_IPV4;
    packet->source = (struct weir_address){{raw32(ip + 12), 0}};
    packet->destination = (struct weir_address){{raw32(ip + 16), 0}};
    packet->hop_limit = ip[8];
    packet->ip_protocol = ip[9];
    packet->transport_offset = packet->ip_offset + header_bytes;
    if (header_bytes > IPV4_BYTES)
        packet->traits |= TRAIT_OPTIONS;

    const __u16 fragment = big16(ip + 6) & 0x3fff;
    if (!fragment)
        return PARSED;
    packet->fragment_id = big16(ip + 4);
    if (fragment & 0x1fff)
        return PARSE_LATER_FRAGMENT;
    packet->traits |= TRAIT_FIRST_FRAGMENT;
    return PARSED;
}

INLINE bool is_extension(__u8 protocol) {
    return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
           protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_AH;
}

/* Says why a header that should be there is not. */
INLINE enum parse_result missing_header(const struct packet* packet, __u32 bytes) {
    if (packet->transport_offset + bytes <= packet->ip_offset + packet->ip_bytes)
        return PARSE_HEADERS_TOO_LONG;
    return packet->traits & TRAIT_FIRST_FRAGMENT ? PARSE_TINY_FRAGMENT : PARSE_TRUNCATED;
}

/* Ethernet padding is not part of the packet, so the IP length bounds a header too. */
INLINE const __u8* next_header(const __u8* data, const __u8* end, const struct packet* packet,
                               __u32 bytes) {
    const __u32 offset = LOAD(packet->transport_offset);
    if (offset + bytes > packet->ip_offset + packet->ip_bytes)
        return NULL;
    return header_at(data, end, offset, bytes);
}

INLINE enum parse_result skip_extensions(const __u8* data, const __u8* end, struct packet* packet) {
    for (int walked = 0; walked < MAX_EXTENSION_HEADERS; walked++) {
        const __u8 kind = LOAD(packet->ip_protocol);
        if (!is_extension(kind))
            return PARSED;
        const __u8* header = next_header(data, end, packet, 8);
        if (!header)
            return missing_header(packet, 8);
        packet->traits |= TRAIT_EXTENSIONS;
        packet->ip_protocol = header[0];
        if (kind != IPPROTO_FRAGMENT) {
            packet->transport_offset +=
                kind == IPPROTO_AH ? (header[1] + 2) * 4 : (header[1] + 1) * 8;
            continue;
        }
        packet->transport_offset += 8;
        packet->fragment_id = raw32(header + 4);
        if (big16(header + 2) & 0xfff8)
            return PARSE_LATER_FRAGMENT;
        if (header[3] & 1)
            packet->traits |= TRAIT_FIRST_FRAGMENT;
    }
    return is_extension(packet->ip_protocol) ? PARSE_HEADERS_TOO_LONG : PARSED;
}

INLINE bool is_mapped(const struct weir_address* address) {
    return address->words[0] == 0 && (__u32)address->words[1] == 0xffff0000;
}

INLINE enum parse_result parse_ipv6(const __u8* data, const __u8* end, struct packet* packet) {
    const __u8* ip = header_at(data, end, packet->ip_offset, IPV6_BYTES);
    if (!ip)
        return PARSE_TRUNCATED;
    if (ip[0] >> 4 != 6)
        return PARSE_MALFORMED;
    const __u16 length = big16(ip + 4);
    if (take_ip_length(packet, IPV6_BYTES + length, length == 0) != PARSED)
        return PARSE_TRUNCATED;

    packet->family = WEIR_IPV6;
    packet->source = (struct weir_address){{raw64(ip + 8), raw64(ip + 16)}};
    packet->destination = (struct weir_address){{raw64(ip + 24), raw64(ip + 32)}};
    packet->ip_protocol = ip[6];
    packet->hop_limit = ip[7];
    packet->transport_offset = packet->ip_offset + IPV6_BYTES;
    if (is_mapped(&packet->source))
        packet->traits |= TRAIT_MAPPED;
    return skip_extensions(data, end, packet);
}

INLINE enum parse_result parse_ports(const __u8* data, const __u8* end, struct packet* packet) {
    const __u8* header = next_header(data, end, packet, UDP_BYTES);
    if (!header)
        return missing_header(packet, UDP_BYTES);
    packet->source_port = big16(header);
    packet->destination_port = big16(header + 2);
    return PARSED;
}

INLINE void read_tcp_header(const __u8* tcp, __u32 header_bytes, struct packet* packet) {
    packet->seq = big32(tcp + 4);
    packet->ack = big32(tcp + 8);
    packet->tcp_flags = tcp[13];
    packet->window = big16(tcp + 14);
    packet->payload_offset = packet->transport_offset + header_bytes;
    packet->payload_bytes = packet->ip_offset + packet->ip_bytes - packet->payload_offset;
}

INLINE enum parse_result parse_tcp(const __u8* data, const __u8* end, struct packet* packet) {
    const __u8* tcp = next_header(data, end, packet, TCP_BYTES);
    const __u32 ip_end = packet->ip_offset + packet->ip_bytes;
    const __u32 header_bytes = tcp ? (tcp[12] >> 4) * 4 : TCP_BYTES;
    if (header_bytes < TCP_BYTES)
        return PARSE_MALFORMED;
    if (!tcp || packet->transport_offset + header_bytes > ip_end) {
        const enum parse_result missing = missing_header(packet, header_bytes);
        if (missing != PARSE_TINY_FRAGMENT)
            return missing;
        packet->traits |= TRAIT_TINY_FRAGMENT;
        return parse_ports(data, end, packet);
    }
    packet->source_port = big16(tcp);
    packet->destination_port = big16(tcp + 2);
    read_tcp_header(tcp, header_bytes, packet);
    return PARSED;
}

INLINE enum parse_result parse_icmp(const __u8* data, const __u8* end, struct packet* packet) {
    const __u8* icmp = next_header(data, end, packet, ICMP_BYTES);
    if (!icmp)
        return missing_header(packet, ICMP_BYTES);
    const __u8 type = icmp[0];
    if (packet->family == WEIR_IPV4)
        return type == 3 && icmp[1] == 4 ? PARSE_PATH_MTU : PARSED;
    if (type == 2)
        return PARSE_PATH_MTU;
    /* Multicast listener messages too: a switch that snoops them gates neighbour discovery. */
    return (type >= 130 && type <= 137) || type == 143 ? PARSE_NEIGHBOUR_DISCOVERY : PARSED;
}

INLINE enum parse_result parse_transport(const __u8* data, const __u8* end, struct packet* packet) {
    if (packet->ip_protocol == IPPROTO_TCP) {
        packet->protocol = WEIR_TCP;
        return parse_tcp(data, end, packet);
    }
    if (packet->ip_protocol == IPPROTO_UDP) {
        packet->protocol = WEIR_UDP;
        return parse_ports(data, end, packet);
    }
    if (packet->ip_protocol == (packet->family == WEIR_IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6)) {
        packet->protocol = WEIR_ICMP;
        return parse_icmp(data, end, packet);
    }
    return PARSE_OTHER_PROTOCOL;
}

/* Returns the EtherType under any tags, or -1 if the frame ends first. */
INLINE int parse_link(const __u8* data, const __u8* end, bool raw_ip, struct packet* packet) {
    if (data + ETH_HLEN > end)
        return -1;
    if (raw_ip) {
        packet->ip_offset = 0;
        return data[0] >> 4 == 6 ? ETH_P_IPV6 : ETH_P_IP;
    }
    __u16 ether_type = big16(data + 12);
    packet->ip_offset = ETH_HLEN;
    for (int tags = 0; tags < MAX_VLAN_TAGS && is_vlan(ether_type); tags++) {
        const __u8* tag = header_at(data, end, LOAD(packet->ip_offset), 4);
        if (!tag)
            return -1;
        ether_type = big16(tag + 2);
        packet->ip_offset += 4;
        packet->traits = TRAIT_TAGGED;
    }
    return ether_type;
}

INLINE enum parse_result parse_packet(const __u8* data, const __u8* end, bool raw_ip,
                                      struct packet* packet) {
    packet->traits = 0;
    const int ether_type = parse_link(data, end, raw_ip, packet);
    enum parse_result result = PARSE_NOT_IP;
    if (ether_type == ETH_P_IP)
        result = parse_ipv4(data, end, packet);
    else if (ether_type == ETH_P_IPV6)
        result = parse_ipv6(data, end, packet);
    else if (ether_type == ETH_P_ARP)
        result = PARSE_ARP;
    else if (ether_type < 0)
        result = PARSE_TRUNCATED;
    else if (is_vlan(ether_type))
        result = PARSE_VLAN_TOO_DEEP;
    return result == PARSED ? parse_transport(data, end, packet) : result;
}
