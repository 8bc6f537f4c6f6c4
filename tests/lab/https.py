"""An HTTPS site in an nginx as Debian runs it: a root master, and workers that are www-data."""

import contextlib
import os
import re
import shutil
import signal
from pathlib import Path

from .clients import secured
from .nginx import make_certificate
from .nodes import eventually
from .site import CLIENT, SERVER
from .weir import BUILD

MODULE = BUILD / "ngx_http_weir_module.so"
NAME = "shop.test"


def open_files(pid):
    """What each of a process's descriptors leads to, by its path in /proc."""
    files = {}
    for each in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            files[each] = str(each.readlink())
    return files


class HttpsNginx:
    """Serves "hello" at / on ports 443 and 8443, and in the clear on 80. It logs each status and $weir_rule."""

    def __init__(self, site, server="", http="", main="", workers=1, module=True, logs=True, certificate=None,
                 daemon=False, module_file=MODULE):
        self.site, self.worker_count = site, workers
        node, home = site.gateway, site.gateway.home
        home.chmod(0o755)
        (home / "www").mkdir(exist_ok=True)
        node.file("www/index.html", "hello")
        self.certificate, key = certificate or make_certificate(node, NAME)
        self.log, self.error_log, self.pid_file = home / "https.log", home / "error.log", home / "https.pid"
        config = node.file("https.conf", f"""
            {f"load_module {shutil.copy(module_file, home)};" if module else ""}
            {main}
            user www-data;
            worker_processes {workers};
            daemon {"on" if daemon else "off"};
            pid {self.pid_file};
            error_log {self.error_log} notice;
            events {{ worker_connections 900; }}
            http {{
                log_format lab '$status{" $weir_rule" if module else ""}';
                access_log {f"{self.log} lab" if logs else "off"};
                keepalive_requests 100000000;
                ssl_protocols TLSv1.3;
                ssl_certificate {self.certificate};
                ssl_certificate_key {key};
                root {home}/www;
                log_not_found off;
                server {{
                    listen 80;
                    listen 443 ssl http2 reuseport;
                    listen [::]:443 ssl http2;
                    listen 8443 ssl http2;
                    {server}
                }}
                {http}
            }}""")
        self.master = node.spawn(shutil.which("nginx"), "-e", "stderr", "-c", config)
        if daemon:
            eventually(lambda: self.error_log.exists() and self.said("start worker process "))
            node.cleanup.callback(lambda: os.kill(self.master_id(), signal.SIGTERM))
        else:
            self.await_workers()

    def master_id(self):
        return int(self.pid_file.read_text())

    def workers(self):
        assert self.master.poll() is None, self.master.log.read_text()
        children = Path(f"/proc/{self.master.pid}/task/{self.master.pid}/children").read_text()
        return {int(each) for each in children.split()}

    def await_workers(self, replacing=frozenset()):
        """A worker takes its title once its modules have started."""
        def are_ready():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                workers = self.workers()
                return (len(workers) == self.worker_count and not workers & replacing
                        and all("worker process" in Path(f"/proc/{each}/cmdline").read_text() for each in workers))

        eventually(are_ready)

    def holding_program(self):
        """How many workers hold a BPF program."""
        return sum(any("bpf-prog" in each for each in open_files(worker).values()) for worker in self.workers())

    def await_limiting(self):
        eventually(lambda: self.holding_program() == self.worker_count)

    def session(self, source=CLIENT, port=443, **options):
        return self.site.session(source, port=port, tls=secured(self.certificate, NAME), **options)

    def ask(self, *parts, source=CLIENT, port=443, **named):
        with contextlib.closing(self.session(source, port)) as session:
            return session.ask(*parts, **named)

    def statuses(self, count, *parts, source=CLIENT, **named):
        """On one connection, so that the allowance of new ones plays no part."""
        with contextlib.closing(self.session(source)) as session:
            return [session.ask(*parts, **named).status for _ in range(count)]

    def http2(self, count, path="/", connections=1, headers=(), prefix=()):
        """How many requests got 2xx and 5xx, with ten at a time on each connection."""
        options = [word for header in headers for word in ("-H", header)]
        output = self.site.client.attempt(*prefix, "h2load", "-n", count, "-c", connections, "-m", 10, *options,
                                          f"https://{SERVER}{path}").stdout
        assert "Application protocol: h2" in output, output
        return tuple(map(int, re.search(r"(\d+) 2xx.* (\d+) 5xx", output).groups()))

    def connects(self, source=CLIENT, timeout=0.3):
        """Whether the first SYN is answered."""
        try:
            self.site.session(source, port=443, timeout=timeout).close()
        except TimeoutError:
            return False
        return True

    def lines(self, count):
        eventually(lambda: len(self.log.read_text().splitlines()) >= count)
        return self.log.read_text().splitlines()

    def said(self, words):
        return self.error_log.read_text().count(words)
