"""The built binary, as an operator on one node uses it."""

import contextlib
import fcntl
import json
import os
import signal
import tempfile
from pathlib import Path

from .nodes import eventually, thread_states
from .timing import await_tick

BUILD = Path(os.environ["WEIR_BUILD"])
BINARY = BUILD / "weir"
RELEASED_BINARY = BUILD / "0.1.0/weir"
LAST_RELEASE = BUILD / "0.2.0"
SOURCE = Path(__file__).resolve().parents[2]


def toml(**keys):
    return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
                   for key, value in keys.items() if value is not None)


def rule(limit, name="web", ports=(80,), window="1m", **keys):
    return "[[rule]]\n" + toml(name=name, ports=ports, limit=limit, window=window, **keys)


@contextlib.contextmanager
def stopped(weir, service):
    """Holds up a service, at a moment when it has no lock that a command would wait for."""
    lock = os.open(weir.pins, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    service.send_signal(signal.SIGSTOP)
    eventually(lambda: thread_states(service) == {"T"})
    os.close(lock)
    yield
    service.send_signal(signal.SIGCONT)


class Weir:
    def __init__(self, node, interfaces=("wan",), mode="auto"):
        self.node, self.interfaces, self.mode = node, interfaces, mode
        self.binary = BINARY
        self.pins = Path(tempfile.mkdtemp(dir=os.environ["WEIR_LAB_BPFFS"]), "weir")
        self.state = node.home / "state"
        node.environment.update(WEIR_PIN_DIR=str(self.pins), WEIR_STATE_DIR=str(self.state))
        node.cleanup.callback(node.attempt, BINARY, "detach")

    def __call__(self, *arguments, exits=0):
        result = self.node.attempt(self.binary, *arguments)
        assert result.returncode == exits, result.stderr
        return result

    def forgo_tcx(self):
        """Makes it attach by tc filters, as it does before Linux 6.6."""
        self.node.environment["LD_PRELOAD"] = str(BUILD / "tests/libwithout_tcx.so")

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def config(self, *parts, file="weir.toml", **top):
        top = {"interfaces": self.interfaces, "xdp_mode": self.mode, **top}
        return self.node.file(file, toml(**top) + "".join(parts))

    def apply(self, *parts, exits=0, **top):
        return self("apply", "-c", self.config(*parts, **top), exits=exits)

    def start(self, *arguments):
        process = self.node.spawn(self.binary, "run", *arguments)
        eventually(lambda: process.poll() is not None or "limiting on" in process.log.read_text(), 30)
        assert process.poll() is None, process.log.read_text()
        return process

    def run(self, *parts, **top):
        return self.start("-c", self.config(*parts, **top))

    def rule(self, index=0):
        return self.json("stats")["rules"][index]

    def keys_of(self, source):
        """Under the first rule."""
        return self.json("stats", "--source", source)["rules"][0]["top"]

    def window_left(self, source):
        return max((key["resets_in"] for key in self.keys_of(source)), default=0)

    def await_window_end(self, source):
        eventually(lambda: self.window_left(source) == 0, 10 + min(self.window_left(source), 150))
        await_tick()

    def outcomes(self):
        return self.json("stats")["outcomes"]

    def problems(self):
        return "\n".join(self.json("status")["problems"])
