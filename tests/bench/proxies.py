"""The limiters that run in a proxy. Each starts on a gateway, and returns its processes."""

import os

from lab.nginx import Nginx

GATEWAY_CPU = 1

HAPROXY = """
global
    nbthread 1
    maxconn 4000
defaults
    mode http
    timeout client 1m
frontend web
    bind :80
    stick-table type ip size 1m expire 1h store http_req_rate(1h)
    http-request track-sc0 src
    http-request return status 503 if { sc_http_req_rate(0) gt 1 }
    http-request return status 404
"""

LUA_MODULES = "".join(f"load_module /usr/lib/nginx/modules/{name}_module.so;" for name in ("ndk_http", "ngx_http_lua"))
LUA_LIMIT = """
location = /login {
    access_by_lua_block {
        local redis = require("nginx.redis"):new()
        assert(redis:connect("127.0.0.1", 6379))
        redis:init_pipeline()
        redis:set(ngx.var.remote_addr, 0, "NX", "EX", 3600)
        redis:incr(ngx.var.remote_addr)
        local count = assert(redis:commit_pipeline())[2]
        redis:set_keepalive(60000, 512)
        if count > 1 then return ngx.exit(503) end
    }
}
"""


def on_gateway_cpu(*processes):
    for process in processes:
        os.sched_setaffinity(process.pid, [GATEWAY_CPU])
    return processes


def limit_req(gateway, key="$binary_remote_addr", limit=1):
    burst = f"burst={limit - 1} nodelay" if limit > 1 else ""
    nginx = Nginx(gateway, f"location = /login {{ limit_req zone=clients {burst}; limit_req_log_level info; }}",
                  f"limit_req_zone {key} zone=clients:10m rate=1r/m;", logs=False)
    return on_gateway_cpu(nginx.process)


def stick_table(gateway):
    haproxy = gateway.spawn("haproxy", "-db", "-f", gateway.file("haproxy.cfg", HAPROXY))
    gateway.await_port(80)
    return on_gateway_cpu(haproxy)


def lua_and_redis(gateway):
    redis = gateway.spawn("redis-server", "--save", "", "--dir", gateway.home)
    gateway.await_port(6379)
    nginx = Nginx(gateway, LUA_LIMIT, main=LUA_MODULES, logs=False)
    return on_gateway_cpu(nginx.process, redis)
