/*
 * Each CPU's working memory. It lives in a map because the stack is 512 bytes, and because the
 * verifier keeps no values for map memory, so paths through it merge.
 *
 * Only the files beside this one see the whole. Each part is written by its owner, or through a
 * pointer that its owner passes, and the layers below are given just the parts that they need.
 */
#pragma once

#include "base/clock.h"
#include "base/kernel.h"
#include "limiter/drop.h"
#include "policy/evaluator.h"
#include "policy/frame_head.h"
#include "policy/request_rules.h"
#include "reply/action.h"
#include "reply/compose.h"
#include "stream/arrival.h"
#include "stream/requests.h"
#include "stream/responses.h"
#include "syn/challenge.h"

struct context {
    struct clock clock;           /* base/clock.h: the last reading. It outlasts the packet. */
    struct drop_cache drops;      /* limiter/drop_cache.h. It outlasts the packet. */
    struct evaluator evaluator;   /* policy/. Its limiter outlasts the packet. */
    struct challenges challenges; /* syn/challenge.h. It outlasts the packet. */
    __u64 swept_tick;             /* policy/sweep.h. It outlasts the packet. */
    struct arrival arrival;       /* pipeline.h. At tc, only its packet is filled in. */
    struct request_query query;   /* tcp.h: room for a question and its verdict. */
    struct frame_head frame_head; /* tcp.h: room for an intercepted request. */
    struct reply_action action;   /* tcp.h: room for a result. */
    struct composer composer;     /* reply/ */
    struct response_reader response_reader; /* stream/responses.h */
    struct client_scratch client_scratch;   /* stream/requests.h */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct context);
} contexts SEC(".maps");
