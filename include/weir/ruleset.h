/* The compiled rules. Userspace builds a whole new ruleset and swaps it in with one update. */
#pragma once

#include "weir/drop_cache.h"
#include "weir/layout.h"
#include "weir/limit.h"
#include "weir/report.h"
#include "weir/requests.h"

#define WEIR_MAX_RULES 256
#define WEIR_MASK_WORDS 4
#define WEIR_PORT_CLASSES 8192
#define WEIR_INTERFACE_SLOTS 1024
#define WEIR_REGIONS 65536
#define WEIR_MAX_RESPONSE_RULES 16
#define WEIR_MAX_OPEN_RULES 4 /* On one port. */

enum weir_protocol { WEIR_TCP = 0, WEIR_UDP = 1, WEIR_ICMP = 2 };
enum weir_count {
    WEIR_REQUESTS,
    WEIR_CONNECTIONS,
    WEIR_PACKETS,
    WEIR_BYTES,
    WEIR_OPEN_CONNECTIONS,
    WEIR_COUNTS
};
enum weir_action { WEIR_REJECT, WEIR_DROP, WEIR_OBSERVE };

/* Bit n stands for the nth rule of the file. */
struct weir_mask {
    __u64 words[WEIR_MASK_WORDS];
};

enum weir_rule_flag {
    WEIR_RULE_BANS = 1 << 0,
    WEIR_RULE_RESPONSES = 1 << 1, /* It is charged for some responses, and not for requests. */
};

enum weir_key_part {
    WEIR_KEY_HAS_IP = 1 << 0,
    WEIR_KEY_HAS_HOST = 1 << 1,
    WEIR_KEY_HAS_PATH = 1 << 2,
    WEIR_KEY_HAS_REQUEST = 1 << 3, /* Either of those two, or a field. */
};

struct weir_rule {
    struct weir_address prefix[2]; /* By family: the bits that make one client. */
    struct weir_address mapped_prefix;
    struct weir_limit limit;
    __u32 scopes[2];     /* By family: that of a key which is only an address. */
    __u32 fields;        /* Those in its key. */
    __u16 counter_index; /* Index into weir_counters.rules. */
    __u16 status;
    __u8 count;
    __u8 action;
    __u8 flags;
    __u8 key;
    __u8 status_classes; /* Bit n: it counts some response whose status begins with n. */
    __u8 unused[3];
    struct weir_drop_cause drop_causes[2]; /* By family. */
};
WEIR_ASSERT_SIZE(weir_rule, 128);

#define WEIR_MAPPED 2 /* Beside the families: ::ffff:a.b.c.d. */

/* What a rule does to a client, whatever its keys are. */
struct weir_client_rule {
    struct weir_address prefix[3]; /* By family. */
    __u32 prefix_bits[3];
    __u32 owner; /* Of its bans. */
    __u64 ban_after;
    __u64 ban_after_events; /* Under a key that clients share: how many must be its own. */
    __u64 ban_ns;
    char name[WEIR_RULE_NAME_ROOM];
};

/* In place of a status: the server closed the connection unanswered, which nginx logs as 444. */
#define WEIR_NO_RESPONSE 199

/* Bit n stands for the status n, modulo 512. */
struct weir_statuses {
    __u64 words[8];
};

/* How many SYNs a connections rule lets through before they have proved anything. */
struct weir_syn_meter {
    struct weir_limit whole;
    struct weir_limit half; /* In a flood, one is for first tries and one for retransmissions. */
};

enum weir_port_flag {
    WEIR_PORT_REQUESTS = 1 << 0,
    WEIR_PORT_CONNECTIONS = 1 << 1,
    WEIR_PORT_REJECTS = 1 << 2,
    WEIR_PORT_ONLY_REQUESTS = 1 << 3,
    WEIR_PORT_ENFORCED =
        1 << 4, /* Beside one of the others: a requests rule does more than observe. */
    WEIR_PORT_REPORTED = 1 << 5, /* The other flags then leave out its requests rules. */
    WEIR_PORT_OPEN = 1 << 6,     /* Beside WEIR_PORT_CONNECTIONS: open ones are counted. */
};

/* Ports that have the same rules share a class. Class 0 has none. */
struct weir_port_class {
    struct weir_mask rules;
    __u32 flags;
    __u32 lone_rule; /* One more than its index, if it is alone and simple; else zero. */
};

enum weir_interface_flag {
    WEIR_INTERFACE_RAW_IP = 1 << 0,      /* No link header, as on tun or WireGuard. */
    WEIR_INTERFACE_REPLY_AT_TC = 1 << 1, /* XDP_TX would spoil the checksum or lose a VLAN tag. */
    WEIR_INTERFACE_UNKNOWN = 1 << 2,     /* So its rules may be too few. */
};

struct weir_interface {
    __u32 ifindex;
    __u32 flags;
    struct weir_mask rules;
};

enum weir_ruleset_flag {
    WEIR_HAS_SOURCES = 1 << 0,
    WEIR_HAS_DESTINATIONS = 1 << 1,
    WEIR_HAS_BYTE_RULES = 1 << 2,
    WEIR_HAS_RESPONDER = 1 << 3,
    WEIR_HAS_RAW_IP = 1 << 4,
    WEIR_HAS_ENFORCING = 1 << 5,
    WEIR_HAS_BAN_RULES = 1 << 6,
};

struct weir_ruleset {
    __u32 generation; /* Its lowest bit names the bank that holds this ruleset's networks. */
    __u32 flags;
    __u32 interface_multiplier; /* Chosen so that no two interfaces share a slot. */
    __u32 icmp_class;
    struct weir_mask by_count[WEIR_COUNTS];
    struct weir_mask enforcing; /* Those that do more than observe. */
    struct weir_mask enforcing_requests;
    struct weir_mask packet_rules;             /* Those that count packets or bytes. */
    struct weir_mask syn_rules;                /* Those, and the ones that count connections. */
    struct weir_mask refused_connection_rules; /* The packet rules that do not reject. */
    /* The rules for new and for open connections: all, those that enforce, and those that do not
     * just reject. */
    struct weir_mask connection_rules;
    struct weir_mask limiting_connections;
    struct weir_mask backstop_connections;
    /* Those for new ones that enforce, and the same by their keys. */
    struct weir_mask metered;
    struct weir_mask metered_by_client;
    struct weir_mask metered_by_pool; /* One key stands for many clients. */
    /* Rules that need only the address can say at a SYN that its request would be refused. */
    struct weir_mask limiting_requests_by_address;
    struct weir_mask rejecting_by_address;
    struct weir_mask requests_by_address;
    struct weir_mask requests_by_head;
    struct weir_mask requests_unconditional;
    struct weir_mask requests_conditional;
    struct weir_mask banning_requests;
    struct weir_mask with_methods;
    struct weir_mask with_hosts;
    struct weir_mask with_paths;
    struct weir_mask with_responses;
    struct weir_mask keyed_by_path;
    struct weir_mask
        matching_strictly;         /* Their routes alone do not tell whether a path meets them. */
    struct weir_mask reading_host; /* For a condition or a key. */
    struct weir_mask reading_path;
    struct weir_mask any_source;      /* The rules for a source in no listed network. */
    struct weir_mask any_destination; /* Likewise. */
    struct weir_mask any_interface;   /* The rules for a report, which arrives on none. */
    struct weir_rule rules[WEIR_MAX_RULES];
    struct weir_client_rule client_rules[WEIR_MAX_RULES];
    struct weir_syn_meter meters[WEIR_MAX_RULES];
    struct weir_statuses responses[WEIR_MAX_RULES];
    struct weir_head_rules head;
    struct weir_interface other_interfaces; /* For a member that a bond has gained since. */
    struct weir_interface interfaces[WEIR_INTERFACE_SLOTS];
    struct weir_port_class classes[WEIR_PORT_CLASSES];
    __u16 class_of_port[2][65536];
    /* By family. Bit n: a listed source lies in region n. */
    __u64 listed_regions[2][WEIR_REGIONS / 64];
    __u64 own_regions[2][WEIR_REGIONS / 64]; /* Likewise for the gateway's addresses. */
};

/* An IPv4 /16, or some IPv6 /32s. */
WEIR_INLINE __u32 weir_region_of(const struct weir_address* address, __u32 family) {
    const __u32 first = (__u32)address->words[0];
    return (family == WEIR_IPV4 ? first : first ^ first >> 16) % WEIR_REGIONS;
}

WEIR_INLINE __u32 weir_interface_slot(__u32 ifindex, __u32 multiplier) {
    return (ifindex * multiplier) >> 22;
}

enum weir_side { WEIR_SOURCE = 0, WEIR_DESTINATION = 2, WEIR_OWN = 4 };

/* `space` is a side plus a family, so an IPv4-mapped IPv6 address matches no IPv4 network. */
#define WEIR_SPACE_BITS 32
struct weir_network_key {
    __u32 bits; /* WEIR_SPACE_BITS plus the prefix length. */
    __u32 space;
    struct weir_address address;
};
WEIR_ASSERT_SIZE(weir_network_key, 24);

enum weir_address_flag {
    WEIR_ALLOWED = 1 << 0,
    WEIR_BANNED = 1 << 1,
    WEIR_TRUSTED = 1 << 2,
    WEIR_TRANSLATED = 1 << 3, /* Of a client, whose IPv4 address came inside an IPv6 one. */
    WEIR_DENIED = 1 << 4,     /* Beside WEIR_BANNED: it is by the file. */
};

/* Includes what the enclosing networks say, so the longest match is the whole answer. */
struct weir_network {
    struct weir_mask rules;
    __u64 flags;
};

/* A ban or an exemption. */
struct weir_override {
    __u64 ends_ns;
    __u32 bits;  /* The key's own, to go on to a wider network once this one has ended. */
    __u32 flags; /* An address flag, and above it the owner if a rule made it. */
};

#define WEIR_OWNER_SHIFT 8
WEIR_INLINE __u32 weir_owner_of(const struct weir_override* override) {
    return override->flags >> WEIR_OWNER_SHIFT;
}
WEIR_INLINE __u32 weir_flags_of(const struct weir_override* override) {
    return override->flags % (1 << WEIR_OWNER_SHIFT);
}

/*
 * An exemption has no owner. In its place is by how much a ban of the same network outlasts it, as
 * 20 bits of about milliseconds, above a power of four.
 */
#define WEIR_HIDDEN_BAN_BITS 20

WEIR_INLINE __u64 weir_hidden_ban_ns(const struct weir_override* override) {
    const __u64 packed = weir_flags_of(override) == WEIR_ALLOWED ? weir_owner_of(override) : 0;
    return packed >> 4 << (WEIR_HIDDEN_BAN_BITS + packed % 16 * 2);
}

/* A quarter of the table of overrides, so that an operator's own always have room. */
#define WEIR_RULE_BANS_KEPT 65536
#define WEIR_NEW_BANS 4096

/* A ban that a rule has made, or if it only observes, would have. */
struct weir_ban {
    struct weir_network_key key;
    __u64 ends_ns;
    __u32 owner;
    __u32 is_observed;
};

/* Whether the override is still the one that the rule made. */
WEIR_INLINE bool weir_is_ban(const struct weir_override* override, const struct weir_ban* ban) {
    return override->bits == ban->key.bits && override->ends_ns == ban->ends_ns &&
           weir_owner_of(override) == ban->owner;
}
