# shellcheck shell=bash
# What the other scripts share. They source it, and then work from the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PATH="$PATH:/usr/sbin:/sbin"

# Debian 12's default Boost is too old, and Ubuntu keeps bpftool among its kernel tools.
# shellcheck source=/dev/null
case $(source /etc/os-release && echo "$ID ${VERSION_ID:-}") in
"debian 12") by_distribution=(bpftool libboost1.81-dev) ;;
"ubuntu 24.04") by_distribution=(linux-tools-generic libboost-dev) ;;
*) by_distribution=(bpftool libboost-dev) ;;
esac
build_packages=("${by_distribution[@]}" clang cmake g++ libbpf-dev libcli11-dev libfmt-dev libhiredis-dev libmnl-dev
    libpcap-dev libspdlog-dev libssl-dev libsystemd-dev libtomlplusplus-dev nginx nginx-dev ninja-build
    nlohmann-json3-dev pkg-config libncurses-dev libsimdjson-dev libsqlite3-dev zlib1g-dev)
demo_packages=(curl iproute2 nginx openssl)
test_packages=("${demo_packages[@]}" caddy clang-19 ethtool git haproxy libclang-rt-dev libfaketime libgtest-dev
    libnginx-mod-http-lua nftables nghttp2-client nodejs prometheus python3-pytest python3-pytest-xdist redis-server
    fail2ban strace systemd tcpdump time tmux tshark wget)

# Prints the script's opening comment and exits, before anything is installed or built.
offer_help() {
    [[ " $* " == *" --help "* || " $* " == *" -h "* ]] || return 0
    sed -n '/^# shellcheck/q; s/^# //p' "scripts/${0##*/}"
    exit
}

require_root() {
    if ((EUID != 0)); then
        echo "$0 needs root; run it with sudo" >&2
        exit 1
    fi
}

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

# Installs the packages that are missing. Servers among them are not started, now or at boot.
install_packages() {
    local package missing=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    require_root
    echo "Installing ${missing[*]}" >&2
    apt-get -qq update >&2
    (
        if [[ ! -e /usr/sbin/policy-rc.d ]]; then
            trap 'rm /usr/sbin/policy-rc.d' EXIT
            install /dev/stdin /usr/sbin/policy-rc.d <<<$'#!/bin/sh\nexit 101'
        fi
        DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
    )
    for package in "${missing[@]}"; do
        rm -f "/etc/systemd/system/multi-user.target.wants/$package.service"
    done
}

# Debian has no Traefik. The tests take build/traefik/bin/traefik, or else the one on PATH.
install_traefik() {
    [[ ! -x build/traefik/bin/traefik && -z $(command -v traefik) ]] || return 0
    if [[ -z $(command -v micromamba) ]]; then
        echo "The tests need Traefik 3; put traefik on PATH, or micromamba to install it" >&2
        exit 1
    fi
    micromamba create --quiet --yes --prefix "$PWD/build/traefik" --override-channels --channel conda-forge traefik=3 >&2
}

# build TARGET [CMAKE OPTION...]
build() {
    cmake -B build -G Ninja --log-level=WARNING "${@:2}" >&2
    cmake --build build --target "$1" --parallel "$(nproc)" >&2
}

build_weir() {
    install_packages "${build_packages[@]}"
    build weir
}

build_with_tests() {
    install_packages "${build_packages[@]}" "${test_packages[@]}"
    build "$1" -DWEIR_TESTS=ON -DWEIR_WERROR=ON
}

# build_release VERSION COMMIT puts that commit's weir, and its module if it has one, in build/VERSION.
build_release() {
    local directory=build/$1
    [[ ! -x $directory/weir || ! -e $directory/$2.stamp ]] || return 0
    if ! git cat-file -e "$2"; then
        echo "The upgrade tests need commit $2; use a clone with the whole history" >&2
        exit 1
    fi
    rm -rf "$directory"
    mkdir -p "$directory/source"
    git archive "$2" | tar -x -C "$directory/source"
    # Unoptimised C++ compiles fastest, and the BPF programs have flags of their own.
    cmake -S "$directory/source" -B "$directory/objects" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None >&2
    cmake --build "$directory/objects" --target weir --parallel "$(nproc)" >&2
    find "$directory/objects" -maxdepth 1 \( -name weir -o -name '*.so' \) -exec mv {} "$directory" \;
    rm -r "$directory/source" "$directory/objects"
    touch "$directory/$2.stamp"
}

build_releases() {
    build_release 0.1.0 7322140dabab763944f5ff887b910bba34355ed3
    build_release 0.2.0 411f673631f14a8bb63f2e082b06fa28cbf1d8b9
}
