/* Who is at the ends of a request's connection. */
#pragma once

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include <stdbool.h>

#include "weir/report.h"

/* A stream of HTTP/2 or HTTP/3 has a stand-in for it. */
ngx_connection_t* weir_connection_of(const ngx_http_request_t* request);

/* Fills in the client, the server and the port. Returns whether they are known. */
bool weir_read_addresses(ngx_http_request_t* request, struct weir_report* report);

/* Whether the request's address is in `set_real_ip_from`, and so is not its client's. */
bool weir_peer_is_proxy(const ngx_http_request_t* request);
