"""The packet tests, and the walk-through on a real driver."""

import re
import shutil
import socket
import time

import pytest

from lab.nodes import eventually
from lab.site import curl
from lab.weir import BINARY, BUILD, rule, toml
from machine import Initramfs, await_words, boot, console

SHARDS = 4  # Under emulation the whole takes many minutes.
GUEST_MAC = "52:54:00:12:34:56"
NGINX = "user root; events {} http { access_log /tmp/access.log; server { listen 80; listen [::]:80; return 404; } }"


@pytest.mark.parametrize("shard", range(SHARDS))
def test_the_packet_tests(host, kernel, shard):
    files = Initramfs(host.home / "root", kernel, ["sch_ingress"])
    files.add_program(BUILD / "bpf_tests")
    for each in BUILD.glob("bpf/weir*.bpf.o"):
        files.add(each, f"/opt/bpf/{each.name}")
    machine = boot(host, kernel, files.pack(f"GTEST_TOTAL_SHARDS={SHARDS} GTEST_SHARD_INDEX={shard} "
                                            "/opt/bpf_tests --gtest_brief=1 --gtest_color=no; echo exit=$?"))
    await_words(machine, "exit=0", 1800)
    assert int(re.search(r"PASSED  \] (\d+) tests", console(machine))[1]) > 100 // SHARDS


def start_gateway(host, kernel, script, **options):
    files = Initramfs(
        host.home / "root", kernel, ["virtio_pci", "virtio_net", "sch_ingress", "cls_bpf", "8021q", "veth", "bonding",
                                     "nft_chain_nat", "nft_nat", "sch_netem"]
    )
    for program in BINARY, *map(shutil.which, ["nginx", "ip", "tc", "nft", "curl", "ethtool"]):
        files.add_program(program)
    files.add(host.file("nginx.conf", NGINX), "/nginx.conf")
    files.add(host.file("passwd", "root:x:0:0::/:/bin/sh\n"), "/etc/passwd")
    files.add(host.file("group", "root:x:0:\n"), "/etc/group")
    host.do(
        "ip tuntap add tap0 mode tap",
        "ip address add 10.9.0.2/24 dev tap0",
        "ip address add fd00:9::2/64 dev tap0",
        "ip link set tap0 up",
    )
    archive = files.pack(f"set -e; /opt/nginx -e stderr -c /nginx.conf -g 'pid /tmp/pid;'\n{script}")
    return boot(
        host,
        kernel,
        archive,
        "-netdev",
        "tap,id=wire,ifname=tap0,script=no,downscript=no",
        "-device",
        f"virtio-net-pci,netdev=wire,romfile=,mac={GUEST_MAC}",
        **options,
    )


def test_the_walk_through_on_virtio_net_in_native_mode(host, kernel):
    machine = start_gateway(
        host,
        kernel,
        """
        /opt/ip address add 10.9.0.1/24 dev eth0
        /opt/ip address add fd00:9::1/64 dev eth0 nodad
        /opt/ip link set eth0 up
        /opt/weir run -i eth0 --port 80 --limit 1 --window 10m""",
    )
    await_words(machine, "limiting on eth0 in native mode", 300)
    for url in "http://10.9.0.1/", "http://[fd00:9::1]/":
        assert curl(host, url, url, url) == [404, 503, 503]


def test_an_answer_keeps_a_vlan_tag_that_the_nic_stripped(host, kernel):
    """veth strips tags as a NIC does, and this kernel has VLAN devices."""
    machine = start_gateway(
        host,
        kernel,
        """
        ip=/opt/ip
        mkdir -p /run
        $ip netns add client
        $ip link add g0 up type veth peer name c0 netns client
        $ip -n client link set c0 up
        $ip netns exec client /opt/ethtool -K c0 gro on
        $ip link add link g0 g0.7 up type vlan id 7
        $ip -n client link add link c0 c0.7 up type vlan id 7
        $ip address add 10.7.0.1/24 dev g0.7
        $ip -n client address add 10.7.0.2/24 dev c0.7
        for mode in native generic; do
            /opt/weir apply -i g0 --xdp-mode $mode --port 80 --limit 1 --window 10m
            /opt/weir status
            url=http://10.7.0.1/
            three="-o/tmp/1 -o/tmp/2 -o/tmp/3 $url $url $url"
            echo $mode $($ip netns exec client /opt/curl -sm9 -w '%{http_code} ' $three)
            /opt/weir detach
        done""",
    )
    await_words(machine, "generic 404 503 503", 400)
    assert "native 404 503 503" in console(machine) and "the NIC strips VLAN tags" in console(machine)


def test_a_bond_in_native_mode_through_failover_a_new_member_and_a_vlan(host, kernel):
    machine = start_gateway(
        host,
        kernel,
        """
        ip=/opt/ip
        far="$ip netns exec client"
        mkdir -p /run
        $ip netns add client
        $ip link add up0 up type bond mode active-backup miimon 100
        $far $ip link add switch up type bond mode balance-rr
        plug() {
            $ip link add g$1 type veth peer name c$1 netns client
            $far /opt/ethtool -K c$1 gro on
            $ip link set g$1 master up0
        }
        use() {
            $far $ip link set c$1 master switch
            until grep -q "Active Slave: g$1" /proc/net/bonding/up0; do sleep 0.1; done
        }
        ask() {
            $far $ip address add $2.$3/24 dev $4
            url=http://$2.1/
            three="-o/tmp/1 -o/tmp/2 -o/tmp/3 $url $url $url"
            echo $1 $($far /opt/curl -sm60 --interface $2.$3 -w '%{http_code} ' $three)
        }
        is_sound() { until /opt/weir status --json | grep -q '"problems":\\[\\]'; do sleep 0.1; done; }
        plug 1; plug 2; use 1
        $ip address add 10.7.0.1/24 dev up0
        /opt/weir run -i up0 --xdp-mode native --port 80 --limit 1 --window 10m &
        until /opt/weir status 2>/dev/null; do sleep 1; done
        ask first 10.7.0 2 switch
        $far $ip link set c1 nomaster; use 2
        ask failover 10.7.0 3 switch
        plug 3; $far $ip link set c2 nomaster; use 3
        ask later 10.7.0 4 switch
        $ip link add link up0 up0.7 up type vlan id 7
        $far $ip link add link switch switch.7 up type vlan id 7
        $ip address add 10.8.0.1/24 dev up0.7
        is_sound
        ask vlan 10.8.0 2 switch.7
        is_sound
        echo all asked""",
    )
    await_words(machine, "all asked", 600)
    assert re.findall(r"^(\w+) 404 503 503", console(machine), re.MULTILINE) == ["first", "failover", "later", "vlan"]
    assert "limiting on up0 in native mode" in console(machine)


def test_challenged_clients_behind_this_kernels_nat_move_large_files_both_ways(host, kernel):
    """The SYNs that fill the cap's meter are from a host that the gateway has no route to."""
    config = toml(interfaces=["g0"]) + rule(20, "cap", [80, 82], "1h", count="connections", key=[])
    machine = start_gateway(
        host,
        kernel,
        f"""
        ip=/opt/ip
        router="$ip netns exec router"
        home="$ip netns exec home"
        mkdir -p /run
        $ip netns add router; $ip netns add home
        $ip link add g0 up type veth peer name wan netns router
        $router $ip link add lan up type veth peer name c0 netns home
        $router $ip link set wan up; $home $ip link set c0 up
        $ip address add 10.7.0.1/24 dev g0
        for n in 2 3 4 5 6; do $router $ip address add 10.7.0.$n/24 dev wan; done
        $router $ip address add 10.8.0.1/24 dev lan
        $home $ip address add 10.8.0.2/24 dev c0
        $home $ip route add default via 10.8.0.1
        $router sysctl -qw net.ipv4.ip_forward=1
        for device in wan lan; do $router /opt/tc qdisc add dev $device root netem delay 10ms; done
        echo '{config}' > /weir.toml
        /opt/weir apply -c /weir.toml
        head -c 1000000 /dev/urandom > /tmp/sent
        nc -ll -p 82 -e sh -c 'head -c 1000000 > /tmp/arrived; cat /tmp/arrived' &
        $router /opt/curl -so /tmp/page http://10.7.0.1/
        until $router nc 10.7.0.1 82 < /tmp/sent > /tmp/back; do sleep 1; done
        $home /opt/curl -sZ -m 1 --parallel-immediate 'http://10.7.0.1/[1-30]' || true
        /opt/weir stats --json
        for n in 3 4 5 6; do
            $router /opt/nft "flush ruleset; table ip nat {{ chain out {{ type nat hook postrouting priority 100;
                ip saddr 10.8.0.2 snat to 10.7.0.$n; }}; }}"
            $home timeout 120 nc 10.7.0.1 82 < /tmp/sent > /tmp/back
            cmp /tmp/sent /tmp/back && echo whole for $n
        done
        /opt/weir stats --json
        echo all moved""",
    )
    await_words(machine, "all moved", 900)
    assert console(machine).count("whole for") == 4
    before, after = map(int, re.findall(r'"proved":(\d+)', console(machine)))
    assert after - before == 4


def test_a_flood_never_waits_for_a_lock_that_the_fleet_sync_holds(host, kernel):
    """With one CPU, every packet interrupts the sync, which locks the flooded key's set to share its count."""
    limit, datagrams, gap_seconds = 30_000, 32_000, 0.0002
    host.spawn("redis-server", "--protected-mode", "no", "--save", "", "--dir", host.home)
    config = (toml(interfaces=["eth0"], capacity=1000) + rule(limit, "dns", [53], "1h", protocol="udp", shared=True)
              + "[fleet]\n" + toml(redis="redis://10.9.0.2", node="vm"))
    machine = start_gateway(
        host,
        kernel,
        f"""
        /opt/ip address add 10.9.0.1/24 dev eth0
        /opt/ip link set eth0 up
        echo '{config}' > /weir.toml
        /opt/weir run -c /weir.toml &
        nc -l -p 9
        /opt/weir stats --json
        echo delivered=$(awk '/^Udp: [0-9]/ {{ print $3 }}' /proc/net/snmp) in all""",
        cpus=1,
    )
    # A slow guest loses none, in the queue or to ARP.
    host.do(f"ip link set tap0 txqueuelen {datagrams}", f"ip neighbour replace 10.9.0.1 lladdr {GUEST_MAC} dev tap0")
    await_words(machine, "in touch with Redis", 300)

    flooder = host.socket(socket.AF_INET, socket.SOCK_DGRAM)
    for _ in range(datagrams):
        flooder.sendto(b"x", ("10.9.0.1", 53))
        time.sleep(gap_seconds)  # Or the guest would poll, and take no interrupts.
    assert eventually(lambda: host.do("redis-cli keys weir:count:*").strip())
    with host.socket() as end:
        end.connect(("10.9.0.1", 9))
    await_words(machine, " in all", 300)
    figures = [int(re.search(rf'{name}\W+(\d+)', console(machine))[1]) for name in ("table_busy", "delivered")]
    assert figures == [0, limit]
