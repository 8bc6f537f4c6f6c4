/* Ends a connection that keeps being refused, so that its client needs a handshake to go on. */
#pragma once

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

void weir_note_refusal(const ngx_http_request_t* request);
