"""How nginx's workers find weir, outlive it, and are kept from doing more than report."""

import contextlib
import errno
import os
import platform
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.https import HttpsNginx, open_files
from lab.nodes import eventually, thread_states
from lab.site import Site
from lab.timing import scaled, within
from lab.weir import rule

ABSENT, BACK = "weir: requests pass unlimited", "weir: requests are limited again"
SOCKET = "report/workers/socket"
CONNECT = "import socket, sys; print(socket.socket(socket.AF_UNIX).connect_ex(sys.argv[1]))"


@pytest.fixture
def site(cleanup):
    return Site(cleanup, nginx=False)


def run(site, limit=2, **top):
    return site.weir.run(rule(limit, ports=[443], window="1h"), reported_ports=[443], **top)


def stop(service, how=signal.SIGTERM):
    service.send_signal(how)
    service.wait(30)


def test_requests_pass_without_weir_and_the_log_says_so_once_each_time(site):
    nginx = HttpsNginx(site, workers=3)
    for absences in 1, 2:
        eventually(lambda: nginx.said(ABSENT) == absences)
        # The one that logged may have been the first to know.
        eventually(lambda: nginx.holding_program() == 0)
        assert nginx.http2(100, connections=10) == (100, 0)
        service = run(site)
        nginx.await_limiting()
        assert nginx.http2(100, connections=10) == (2, 98)
        assert (nginx.said(ABSENT), nginx.said(BACK)) == (absences, absences)
        stop(service)
    assert nginx.said("[alert]") == 0


@scaled
def test_the_first_request_after_a_quiet_restart_is_counted_within_two_seconds(cleanup, scale):
    site = Site(cleanup, nginx=False)
    service = run(site)
    nginx = HttpsNginx(site)
    stop(service)
    run(site)
    with within(2):
        eventually(lambda: nginx.said(BACK))
    assert nginx.statuses(3) == [200, 200, 503]


def test_a_frozen_service_delays_no_request(site):
    nginx = HttpsNginx(site)
    (worker,) = nginx.workers()
    os.kill(worker, signal.SIGSTOP)
    service = run(site)

    def waiting_calls():
        return [int(line.split()[2]) for line in site.gateway.do("ss -Hxl").splitlines() if "LISTEN" in line]

    eventually((site.weir.state / SOCKET).exists)
    eventually(waiting_calls)
    service.send_signal(signal.SIGSTOP)
    eventually(lambda: thread_states(service) == {"T"})
    os.kill(worker, signal.SIGCONT)
    eventually(lambda: any(waiting_calls()))
    assert nginx.statuses(3) == [200] * 3
    service.send_signal(signal.SIGCONT)
    nginx.await_limiting()
    assert nginx.statuses(3) == [200, 200, 503]


def test_limits_hold_through_a_kill_a_restart_and_a_resize(site):
    service = run(site, 1)
    nginx = HttpsNginx(site)
    assert nginx.ask().status == 200
    with ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as asking:
        ends_at, statuses = [time.monotonic() + 120], set()
        asking.callback(ends_at.append, 0)

        def keep_asking():
            while time.monotonic() < min(ends_at):
                session = nginx.session(timeout=30)
                for _ in range(200):  # nginx closes it after 256 refusals.
                    statuses.add(session.ask().status)
                    time.sleep(0.002)

        asker = pool.submit(keep_asking)
        stop(service, signal.SIGKILL)
        stop(run(site, 1), signal.SIGUSR2)
        run(site, 1, capacity=4096)
    asker.result()
    assert statuses == {503} and nginx.ask().status == 503
    assert nginx.said(ABSENT) == 0


def test_a_reload_finds_rules_that_have_no_service_and_leaks_nothing(site):
    nginx = HttpsNginx(site)
    site.weir.apply(rule(2, ports=[443], window="1h"), reported_ports=[443])
    descriptors = []
    for expected in [200, 200, 503], [503] * 3:
        old = nginx.workers()
        nginx.master.send_signal(signal.SIGHUP)
        nginx.await_workers(replacing=old)
        assert nginx.statuses(3) == expected
        links = open_files(nginx.master.pid).values()
        descriptors.append(sum("bpf-prog" in each or each.endswith("/workers") for each in links))
    assert descriptors == [2, 2]


def test_a_worker_that_is_started_again_finds_weir(site):
    nginx = HttpsNginx(site)
    run(site)
    old = nginx.workers()
    os.kill(*old, signal.SIGKILL)
    nginx.await_workers(replacing=old)
    nginx.await_limiting()
    assert nginx.statuses(3) == [200, 200, 503]


@pytest.mark.parametrize("first", ["nginx", "weir"])
def test_no_other_process_can_use_the_workers_way_in(site, first):
    site.gateway.home.chmod(0o755)
    site.weir.state.mkdir(0o755)
    if first == "weir":
        run(site)
        eventually((site.weir.state / SOCKET).exists)
    nginx = HttpsNginx(site)
    if first == "nginx":
        run(site)
    nginx.await_limiting()
    (worker,) = nginx.workers()
    (directory,) = (path for path, target in open_files(worker).items() if target.endswith("/workers"))
    for path in site.weir.state / SOCKET, f"{directory}/socket":
        for user, group, error in ("root", "root", 0), ("nobody", "nogroup", errno.EACCES), \
                ("www-data", "www-data", errno.EACCES):
            result = site.gateway.attempt("/usr/bin/python3", "-c", CONNECT, path, user=user, group=group,
                                          extra_groups=[], cwd="/")
            assert int(result.stdout) == error, (user, path)


def test_code_in_a_worker_can_run_the_program_and_no_other_bpf_command(site):
    """With arguments that are all zero, the kernel itself answers EINVAL or EBADF."""
    sys_bpf, test_run, link_create = {"x86_64": 321, "aarch64": 280}[platform.machine()], 10, 28
    modules = "".join(f"load_module /usr/lib/nginx/modules/{name}_module.so;" for name in ("ndk_http", "ngx_http_lua"))
    run(site, 100)
    nginx = HttpsNginx(site, main=modules, server=f"""
        location /bpf {{ content_by_lua_block {{
            local ffi = require("ffi")
            ffi.cdef("long syscall(long, long, void*, long);")
            ffi.C.syscall({sys_bpf}, tonumber(ngx.var.args), ffi.new("char[16]"), 16)
            ngx.print(ffi.errno())
        }} }}
        location /child {{ content_by_lua_block {{ ngx.print(io.popen("ls -l /proc/self/fd"):read("*a")) }} }}""")
    assert int(nginx.ask(f"/bpf?{link_create}").content) == errno.EPERM
    assert int(nginx.ask(f"/bpf?{test_run}").content) in (errno.EINVAL, errno.EBADF)
    inherited = nginx.ask("/child").content.decode()
    assert "/dev/null" in inherited and "bpf-prog" not in inherited and "/workers" not in inherited


def test_a_binary_upgrade_keeps_weirs_directories(site):
    run(site)
    nginx = HttpsNginx(site, daemon=True)
    old_master = nginx.master_id()
    os.kill(old_master, signal.SIGUSR2)
    eventually(lambda: nginx.said("start worker process ") == 2)
    os.kill(old_master, signal.SIGQUIT)
    eventually(lambda: not nginx.pid_file.with_suffix(".pid.oldbin").exists())
    assert nginx.statuses(3) == [200, 200, 503]
