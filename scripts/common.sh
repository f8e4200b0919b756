# shellcheck shell=bash
# What ./dev and its scripts share.

repo=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
PATH=$PATH:/usr/local/bin:/usr/sbin:/sbin:$repo/.cache/prometheus/usr/bin

say() {
    echo "dev: $*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# need_sudo PURPOSE
need_sudo() {
    have sudo || die "root is needed $1, and there is no sudo: run this as root"
}
