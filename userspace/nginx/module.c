/* Reports each request to weir once, and refuses it if weir says so. See docs/nginx.md. */
#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include "nginx/confine.h"
#include "nginx/describe.h"
#include "nginx/refusals.h"
#include "nginx/reporter.h"

extern ngx_module_t ngx_http_weir_module;

struct server_conf {
    ngx_flag_t is_on;
};

/* What weir said of a request. */
struct verdict {
    ngx_uint_t status_due; /* Zero if it passed, and once the refusal is on its way. */
    uint32_t retry_after_s;
    ngx_str_t rule;
    /* The report again, for a response in one of these classes. The request itself may be rewritten
     * by then. */
    unsigned wanted_classes;
    struct weir_report* repeat;
    size_t repeat_size;
};

static ngx_http_output_header_filter_pt next_header_filter;

/*
 * An internal redirect wipes a module's context, so the verdict is kept as the data of a cleanup in
 * the request's pool, and known by this handler.
 */
static void forget_verdict(void* verdict) { ngx_memzero(verdict, sizeof(struct verdict)); }

static struct verdict* find_verdict(const ngx_http_request_t* request) {
    for (const ngx_pool_cleanup_t* each = request->pool->cleanup; each; each = each->next)
        if (each->handler == forget_verdict)
            return each->data;
    return NULL;
}

static void keep_report(ngx_http_request_t* request, struct verdict* verdict,
                        const struct weir_report* report, size_t size) {
    verdict->repeat = ngx_palloc(request->pool, size);
    if (!verdict->repeat)
        return;
    ngx_memcpy(verdict->repeat, report, size);
    verdict->repeat->flags |= WEIR_REPORT_REPEATED;
    verdict->repeat->answer = WEIR_REPORT_UNANSWERED;
    verdict->repeat_size = size;
    verdict->wanted_classes = report->status;
}

static void report_status(ngx_http_request_t* request, struct verdict* verdict) {
    const ngx_uint_t status =
        request->err_status ? request->err_status : request->headers_out.status;
    if (!verdict || status < NGX_HTTP_OK || status / 100 >= CHAR_BIT)
        return;
    const bool is_wanted = verdict->wanted_classes >> status / 100 & 1;
    verdict->wanted_classes = 0;
    if (!is_wanted)
        return;
    verdict->repeat->status = (__u16)status;
    weir_reporter_ask(ngx_http_get_module_main_conf(request, ngx_http_weir_module), verdict->repeat,
                      verdict->repeat_size);
}

static void ask_weir(ngx_http_request_t* request, bool is_at_log, struct verdict* verdict) {
    static struct weir_message message;
    struct weir_report* report = &message.report;
    const size_t size = weir_describe(request, is_at_log, &message);
    if (size == 0)
        return;
    weir_reporter_ask(ngx_http_get_module_main_conf(request, ngx_http_weir_module), report, size);
    if (report->answer == WEIR_REPORT_PASS && report->status)
        keep_report(request, verdict, report, size);
    if (report->answer != WEIR_REPORT_REFUSE)
        return;
    verdict->status_due = report->status;
    verdict->retry_after_s = report->retry_after_s;
    ngx_str_t rule = {strnlen(report->rule, sizeof report->rule), (u_char*)report->rule};
    verdict->rule.data = ngx_pstrdup(request->pool, &rule);
    verdict->rule.len = verdict->rule.data ? rule.len : 0;
}

/* Asks weir the first time. Null for a request that is not reported. */
static struct verdict* verdict_of(ngx_http_request_t* request, bool is_at_log) {
    const struct server_conf* conf = ngx_http_get_module_srv_conf(request, ngx_http_weir_module);
    if (request != request->main || !conf->is_on)
        return NULL;
    struct verdict* verdict = find_verdict(request);
    if (verdict)
        return verdict;
    ngx_pool_cleanup_t* cleanup = ngx_pool_cleanup_add(request->pool, sizeof *verdict);
    if (!cleanup)
        return NULL;
    cleanup->handler = forget_verdict;
    verdict = cleanup->data;
    *verdict = (struct verdict){0};
    ask_weir(request, is_at_log, verdict);
    return verdict;
}

static void add_retry_after(ngx_http_request_t* request, uint32_t seconds) {
    u_char* text = ngx_pnalloc(request->pool, NGX_INT32_LEN);
    ngx_table_elt_t* header = text ? ngx_list_push(&request->headers_out.headers) : NULL;
    if (header)
        *header = (ngx_table_elt_t){
            .hash = 1,
            .key = ngx_string("Retry-After"),
            .value = {(size_t)(ngx_sprintf(text, "%uD", seconds) - text), text},
        };
}

/*
 * A refusal waits for its location, whose error_page and add_header apply to it. It skips the rest
 * of this phase, where a `return` would answer first.
 */
static ngx_int_t on_server_rewrite(ngx_http_request_t* request) {
    const struct verdict* verdict = verdict_of(request, false);
    if (verdict && verdict->status_due) {
        const ngx_http_core_main_conf_t* core =
            ngx_http_get_module_main_conf(request, ngx_http_core_module);
        const ngx_uint_t next_phase = core->phase_engine.handlers[request->phase_handler].next;
        request->phase_handler = (ngx_int_t)next_phase - 1; /* nginx adds one. */
    }
    return NGX_DECLINED;
}

static ngx_int_t on_location_rewrite(ngx_http_request_t* request) {
    struct verdict* verdict = verdict_of(request, false);
    if (!verdict || !verdict->status_due)
        return NGX_DECLINED;
    if (verdict->retry_after_s > 0)
        add_retry_after(request, verdict->retry_after_s);
    weir_note_refusal(request);
    const ngx_uint_t status = verdict->status_due;
    verdict->status_due = 0; /* The error page comes through here too. */
    return (ngx_int_t)status;
}

/* Before the client has the response, so that its next request meets the new count. */
static ngx_int_t filter_header(ngx_http_request_t* request) {
    if (request == request->main)
        report_status(request, find_verdict(request));
    return next_header_filter(request);
}

/* Counts a request that nginx rejected before any other phase, and a status that it never sent. */
static ngx_int_t on_log(ngx_http_request_t* request) {
    report_status(request, verdict_of(request, true));
    return NGX_OK;
}

static ngx_int_t get_rule(ngx_http_request_t* request, ngx_http_variable_value_t* value,
                          uintptr_t data) {
    (void)data;
    const struct verdict* verdict = find_verdict(request);
    if (verdict && verdict->rule.len > 0)
        *value = (ngx_http_variable_value_t){
            .len = (uint8_t)verdict->rule.len, .valid = 1, .data = verdict->rule.data};
    else
        value->not_found = 1;
    return NGX_OK;
}

static ngx_int_t add_variable(ngx_conf_t* conf) {
    ngx_str_t name = ngx_string("weir_rule");
    ngx_http_variable_t* variable = ngx_http_add_variable(conf, &name, NGX_HTTP_VAR_NOCACHEABLE);
    if (!variable)
        return NGX_ERROR;
    variable->get_handler = get_rule;
    return NGX_OK;
}

static bool add_handler(ngx_conf_t* conf, ngx_http_phases phase, ngx_http_handler_pt handler) {
    ngx_http_core_main_conf_t* core =
        ngx_http_conf_get_module_main_conf(conf, ngx_http_core_module);
    ngx_http_handler_pt* slot = ngx_array_push(&core->phases[phase].handlers);
    if (slot)
        *slot = handler;
    return slot != NULL;
}

/* The handler that is added last runs first, so these come before the rewrite module's. */
static ngx_int_t add_handlers(ngx_conf_t* conf) {
    next_header_filter = ngx_http_top_header_filter;
    ngx_http_top_header_filter = filter_header;
    const bool are_added = add_handler(conf, NGX_HTTP_SERVER_REWRITE_PHASE, on_server_rewrite) &&
                           add_handler(conf, NGX_HTTP_REWRITE_PHASE, on_location_rewrite) &&
                           add_handler(conf, NGX_HTTP_LOG_PHASE, on_log);
    return are_added ? NGX_OK : NGX_ERROR;
}

static void* create_reporter(ngx_conf_t* conf) {
    return ngx_pcalloc(conf->pool, sizeof(struct weir_reporter));
}

static void* create_server_conf(ngx_conf_t* conf) {
    struct server_conf* server = ngx_palloc(conf->pool, sizeof *server);
    if (server)
        server->is_on = NGX_CONF_UNSET;
    return server;
}

static char* merge_server_conf(ngx_conf_t* conf, void* parent, void* child) {
    (void)conf;
    const struct server_conf* http = parent;
    struct server_conf* server = child;
    ngx_conf_merge_value(server->is_on, http->is_on, 1);
    return NGX_CONF_OK;
}

static ngx_int_t init_master(ngx_cycle_t* cycle) {
    struct weir_reporter* reporter =
        ngx_http_cycle_get_module_main_conf(cycle, ngx_http_weir_module);
    if (!reporter || ngx_test_config)
        return NGX_OK;
    return weir_reporter_open(reporter, cycle);
}

static ngx_int_t init_worker(ngx_cycle_t* cycle) {
    struct weir_reporter* reporter =
        ngx_http_cycle_get_module_main_conf(cycle, ngx_http_weir_module);
    if (!reporter)
        return NGX_OK;
    /* A lone process is its own master, and must open the pin again at a reload. */
    if (ngx_process != NGX_PROCESS_SINGLE)
        weir_confine_worker(cycle);
    if (ngx_process != NGX_PROCESS_HELPER)
        weir_reporter_watch(reporter, cycle);
    return NGX_OK;
}

static ngx_command_t directives[] = {
    {
        .name = ngx_string("weir"),
        .type = NGX_HTTP_MAIN_CONF | NGX_HTTP_SRV_CONF | NGX_CONF_FLAG,
        .set = ngx_conf_set_flag_slot,
        .conf = NGX_HTTP_SRV_CONF_OFFSET,
        .offset = offsetof(struct server_conf, is_on),
    },
    ngx_null_command,
};

static ngx_http_module_t http_hooks = {
    .preconfiguration = add_variable,
    .postconfiguration = add_handlers,
    .create_main_conf = create_reporter,
    .create_srv_conf = create_server_conf,
    .merge_srv_conf = merge_server_conf,
};

ngx_module_t ngx_http_weir_module = {
    NGX_MODULE_V1,           .ctx = &http_hooks,         .commands = directives,
    .type = NGX_HTTP_MODULE, .init_module = init_master, .init_process = init_worker,
};
