"""The examples of docs/https.md, started as an operator would from that page."""

import os
import re
import shutil

from .clients import secured
from .https import HttpsNginx
from .nginx import make_certificate
from .nodes import Node, eventually, wire
from .site import CLIENT, Site
from .weir import BUILD, SOURCE

NAME = "shop.example"
PROXIES, REMOTE_APPLICATION = "198.51.100.0/24", "192.0.2.10"
APPLICATION = "server { listen 127.0.0.1:8080; return 200; }"


class Example(Site):
    """A site whose gateway has the page's files, with its own directory in place of /etc."""

    def __init__(self, cleanup):
        super().__init__(cleanup, nginx=False)
        home = self.gateway.home
        (home / "ssl").mkdir()
        self.certificate, key = make_certificate(self.gateway, NAME)
        shutil.copy(self.certificate, home / "ssl/site.pem")
        shutil.copy(key, home / "ssl/site.key")
        self.gateway.file("ssl/site-with-key.pem", self.certificate.read_text() + key.read_text())

    def blocks(self, heading):
        section = (SOURCE / "docs/https.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
        section = section.replace("/etc/", f"{self.gateway.home}/").replace('"eth0"', '"wan"')
        section = section.replace(PROXIES, CLIENT).replace(REMOTE_APPLICATION, "10.3.0.2")
        return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)

    def rules(self, heading):
        return self.gateway.file("weir.toml", self.blocks(heading)[0])

    def tls_session(self, source=CLIENT, **options):
        return self.session(source, port=443, tls=secured(self.certificate, NAME), **options)

    def ask_securely(self, target="/", method="GET", fields=(), body=b"", source=CLIENT):
        session = self.tls_session(source, timeout=30)
        try:
            return session.ask(target, method, [f"Host: {NAME}", f"Content-Length: {len(body)}", *fields], body)
        finally:
            session.close()

    def start_nginx(self):
        certificate = self.certificate, self.gateway.home / "ssl/site.key"
        HttpsNginx(self, "location /login { return 200; }", certificate=certificate).await_limiting()

    def start_caddy(self, change=lambda text: text):
        gateway = self.gateway
        plain_nginx(gateway, APPLICATION)
        gateway.environment.update(XDG_DATA_HOME=str(gateway.home), XDG_CONFIG_HOME=str(gateway.home))
        caddy = gateway.spawn("caddy", "run", "--config", gateway.file("Caddyfile", change(self.blocks("Caddy")[1])))
        eventually(lambda: "serving initial configuration" in caddy.log.read_text(), 60)
        return caddy

    def start_traefik(self, change=lambda static, sites: (static, sites)):
        gateway = self.gateway
        plain_nginx(gateway, APPLICATION)
        program = shutil.which("traefik", path=f"{BUILD}/traefik/bin:{os.environ['PATH']}")
        assert program, "Traefik is missing; scripts/test.sh installs it"
        static, sites = change(*self.blocks("Traefik"))
        (gateway.home / "traefik").mkdir()
        gateway.file("traefik/sites.yml", sites)
        offline = "global: {checkNewVersion: false, sendAnonymousUsage: false}\n"
        gateway.spawn(program, "--configFile", gateway.file("traefik/traefik.yml", static + offline))
        # It listens before it has read the sites.
        eventually(lambda: gateway.attempt("curl", "-sf", "--noproxy", "*", "--cacert", self.certificate, "--resolve",
                                           f"{NAME}:443:127.0.0.1", f"https://{NAME}/").returncode == 0, 60)

    def start_haproxy(self):
        plain_nginx(self.gateway, APPLICATION)
        haproxy(self.gateway, self.blocks("HAProxy")[1], 443)

    def start_haproxy_for_remote(self):
        self.add_backend("location / { return 200; }")
        haproxy(self.gateway, "".join(self.blocks("HAProxy")[1:]), 443)

    def start_container(self, change=lambda text: text):
        """A namespace on a link of its own, with port 443 published as Docker does it."""
        container = Node(self.cleanup)
        wire(self.gateway, "docker0", container, "eth0", 3)
        self.gateway.do("ip address add 172.17.0.1/16 dev docker0")
        container.do("ip address add 172.17.0.2/16 dev eth0", "ip route add default via 172.17.0.1")
        self.gateway.forward()
        self.gateway.firewall("prerouting", "iifname wan tcp dport 443 dnat to 172.17.0.2", kind="nat")
        plain_nginx(container, APPLICATION + change(self.blocks("nginx in a container")[1]))


def plain_nginx(node, servers):
    """Leaves port 80 to the server under test."""
    config = node.file("nginx.conf", f"""
        master_process off; daemon off; pid {node.home}/nginx.pid; events {{ worker_connections 1000; }}
        http {{ access_log off; client_body_temp_path {node.home}/bodies; large_client_header_buffers 4 256k;
                {servers} }}""")
    node.spawn("nginx", "-e", "stderr", "-c", config)
    node.await_port(8080)


def haproxy(node, config, port):
    # The default for -n is sized by the limit on descriptors, which may be huge.
    node.spawn("haproxy", "-db", "-n", 200, "-f", node.file("haproxy.cfg", config))
    node.await_port(port)
