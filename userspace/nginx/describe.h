/* Turns nginx's parsed request into a report. */
#pragma once

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>
#include <stdbool.h>

#include "weir/report.h"

struct weir_message {
    struct weir_report report;
    u_char head[WEIR_MAX_REPORTED_HEAD];
};

/*
 * Returns how much of the message is filled, or zero for a request that has no client or port.
 * `is_at_log` says that it has come through no earlier phase.
 */
size_t weir_describe(ngx_http_request_t* request, bool is_at_log, struct weir_message* message);
