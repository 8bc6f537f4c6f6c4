/* The evidence from which `status` tells that a rule is not working. */
#pragma once

#include "weir/layout.h"
#include <linux/types.h>

/* Counting stops here, so that a flood of SYNs only reads. */
#define WEIR_MANY_CONNECTIONS 20
#define WEIR_LATELY_S 600

/* What `status` knows of a TCP port. */
struct weir_port_activity {
    __u32 reported_at;     /* Coarse, or zero. */
    __u32 unseen_reply_at; /* When a client last acknowledged a SYN-ACK that weir had not seen. */
    __u16 connections;     /* Since the last report, if the port is reported. */
    __u16 unanswered_syns; /* Under a connections rule, if no reply has ever been seen. */
    __u16 not_http;        /* Connections that began with neither HTTP nor TLS. */
    __u8 speaks_http;      /* Whether a response has ever left it. */
    __u8 unseen_replies;   /* Lately. */

    __u32 bypassed_at; /* When either of the two tallies below last rose. */
    __u32 suspect;     /* Tells the first data of a connection whose SYN was not seen. */
    __u32 suspect_at;
    __u8 unseen_syns;  /* Such connections, less those whose SYN was seen. */
    __u8 is_tunnelled; /* Whether the last of them was. */
    __u8 leaving;      /* SYNs and requests that left for this port of a private address. */
    __u8 has_accepted; /* Whether a SYN-ACK has ever left it. */
    __u8 has_packets;  /* Whether any has arrived, if the port is reported. */
    __u8 visits;       /* Reports about clients other than the gateway. */
    __u8 own_lead;     /* Rises while nine reports in ten are about the gateway itself. */
    __u8 unused[5];
};
WEIR_ASSERT_SIZE(weir_port_activity, 40); /* An array map pads its values to eight bytes. */

/* Packets for a rule's port from an interface that is not in the ruleset. */
struct weir_strays {
    __u32 ifindex; /* The last one's. */
    __u32 packets;
};
