/*
 * How a web server asks about a request. It runs the program pinned at <pins>/report by
 * BPF_PROG_TEST_RUN, on a weir_report followed by the request's head as HTTP/1.1 would spell it.
 * The same bytes come back, with the answer filled in. Servers are upgraded apart from weir, so a
 * format never changes: another gets a new number.
 */
#pragma once

#include "weir/layout.h"

#define WEIR_REPORT_PIN "report"
#define WEIR_REPORT_FORMAT 0x31726577 /* "wer1" */
#define WEIR_MAX_REPORTED_HEAD 61440
#define WEIR_RULE_NAME_ROOM 72

enum weir_report_flag {
    WEIR_REPORT_HEAD_CUT = 1 << 0,   /* It was too long, and this is its beginning. */
    WEIR_REPORT_REPEATED = 1 << 1,   /* It was reported before, and this only adds its `status`. */
    WEIR_REPORT_UNSERVED = 1 << 2,   /* The server rejected it. The head is what could be read. */
    WEIR_REPORT_EARLY_DATA = 1 << 3, /* Its client has not proved its address yet. */
};

enum weir_report_answer {
    WEIR_REPORT_UNANSWERED, /* The weir that this program belonged to is gone. */
    WEIR_REPORT_PASS,
    WEIR_REPORT_REFUSE,
};

struct weir_report {
    __u32 format;
    __u16 port; /* The server's, in host order. */
    __u16 flags;
    /* Both as in an in6_addr, and IPv4 as ::ffff:a.b.c.d. The server's is zero if unknown. */
    struct weir_address client;
    struct weir_address server;

    __u16 answer; /* Send zero. */
    /*
     * Send the response's, if there has been one. A refusal fills in its own, and the rest below.
     * A pass sets bit n if the report is to be repeated for a response whose status begins with n.
     */
    __u16 status;
    __u32 retry_after_s;
    char rule[WEIR_RULE_NAME_ROOM]; /* Ends with a NUL. */
};
WEIR_ASSERT_SIZE(weir_report, 120);
