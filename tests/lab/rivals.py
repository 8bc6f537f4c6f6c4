"""The programs of bench/rivals.bpf.c."""

import tempfile

from .weir import BUILD


def load_rivals(weir):
    """Returns the directory in which they and their maps are pinned."""
    pins = tempfile.mkdtemp(dir=weir.pins.parent)
    weir.node.do(f"bpftool prog loadall {BUILD}/bpf/rivals.bpf.o {pins} pinmaps {pins}")
    return pins


def attach_rival(site, program):
    """In weir's place, and in its mode."""
    hook = {"native": "xdpdrv", "generic": "xdpgeneric"}[site.weir.mode]
    pins = load_rivals(site.weir)
    site.gateway.do(f"ip link set wan {hook} pinned {pins}/{program}", f"rm -r {pins}")
