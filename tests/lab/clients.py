"""Real HTTP clients. Each returns the status that it showed."""

import re
import ssl
import sys

from .site import curl


def by_curl(node, url):
    return curl(node, url)[0]


def by_wget(node, url):
    return int(re.search(r"HTTP/1.1 (\d+)", node.attempt("wget", "-S", "-t1", "-T5", "-O-", url).stderr)[1])


def by_python(node, url):
    script = ("import http.client, sys; connection = http.client.HTTPConnection(sys.argv[1], timeout=5);"
              "connection.request('GET', '/'); print(connection.getresponse().status)")
    return int(node.attempt(sys.executable, "-c", script, url.split("/")[2]).stdout)


def by_node(node, url):
    return int(node.attempt("node", "-e", "fetch(process.argv[1]).then(r => console.log(r.status))", url).stdout)


def chromium(node, url, *options):
    return node.attempt("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-proxy-server",
                        f"--user-data-dir={node.home}/chromium", *options, url).stdout


def by_chromium(node, url):
    """Headless, it will not dump its own page for a status without a body, so its log is read."""
    log = node.home / "network.json"
    chromium(node, url, "--dump-dom", f"--log-net-log={log}")
    return int(re.search(r'"HTTP/1.1 (\d+)', log.read_text())[1])


def secured(certificate, name, version=None, protocols=()):
    """For Session's `tls`."""
    context = ssl.create_default_context(cafile=certificate)
    context.set_alpn_protocols(protocols)
    if version:
        context.minimum_version = context.maximum_version = version
    return lambda raw: context.wrap_socket(raw, server_hostname=name)
