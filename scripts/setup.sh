# Sourced by the other scripts: makes .venv, installs the project with the extras in $EXTRAS, and
# makes sure that there is a Redis server to run.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

apt_install() {
    local sudo=""
    [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

get_redis() {
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda || true)
    if command -v apt-get >/dev/null && { [ "$(id -u)" = 0 ] || [ -z "$conda" ]; }; then
        echo "No Redis server is on PATH. Installing Debian's build with apt-get (package redis-tools)."
        # That package holds the server under another name. The package redis-server adds only a
        # link to it, and a service on port 6379 that nobody asked for.
        apt_install redis-tools
        ln -sf /usr/bin/redis-check-rdb .venv/bin/redis-server
    elif [ -n "$conda" ]; then
        echo "No Redis server is on PATH. Installing conda-forge's redis-server into .venv/redis."
        "$conda" create --quiet --yes --prefix "$PWD/.venv/redis" --override-channels -c conda-forge redis-server
        ln -sf ../redis/bin/redis-server .venv/bin/redis-server
    else
        echo "No Redis server is on PATH. Install redis-server or valkey-server, and run this again." >&2
        exit 1
    fi
}

[ -x .venv/bin/python ] || python3 -m venv .venv
export PATH="$PWD/.venv/bin:$PATH"
installed=".venv/installed-${EXTRAS:-base}"
if ! cmp -s setup.cfg "$installed"; then
    echo "Installing the project into .venv."
    pip install --quiet --disable-pip-version-check -e ".${EXTRAS:+[$EXTRAS]}"
    cp setup.cfg "$installed"
fi
command -v redis-server >/dev/null || command -v valkey-server >/dev/null || get_redis
