# shellcheck shell=bash
# Sourced by every entry point: the package lists, and how to install and build.
# shellcheck disable=SC2034  # The lists are read by the scripts that source this file.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

# Prints Debian's major version, and nothing on any other system.
debian_version() (
    [[ -r /etc/os-release ]] || return 0
    # shellcheck source=/dev/null
    source /etc/os-release
    if [[ ${ID:-} == debian ]]; then echo "${VERSION_ID:-}"; fi
)

build_packages=(
    g++ cmake ninja-build ccache mold pkg-config ca-certificates
    libyaml-cpp-dev libspdlog-dev libfmt-dev libcli11-dev libssl-dev libnghttp2-dev
    libhiredis-dev libre2-dev libxxhash-dev libcrypt-dev libcctz-dev libc-ares-dev tzdata
    liblua5.4-dev zlib1g-dev libbrotli-dev libzstd-dev libdeflate-dev libprotozero-dev
)
deb_packages=(dpkg-dev file)
test_packages=(
    libgtest-dev libgmock-dev libbenchmark-dev
    curl openssl wrk redis-server redis-sentinel nghttp2-client apache2-utils prometheus chromium chromium-driver
    dnsmasq-base pebble systemd iproute2 brotli zstd man-db bash-completion zsh fish
    python3-pytest python3-grpcio python3-jwt python3-cryptography python3-jsonschema python3-yaml
    python3-websockets python3-selenium python3-flask python3-h2 "${deb_packages[@]}"
)
lint_packages=(git python3 clang-format clang-tidy shellcheck flake8 mypy eslint node-js-yaml node-typescript lua-check)
bench_packages=(
    python3 curl openssl nginx-light libnginx-mod-http-lua haproxy wrk nghttp2-client redis-server valgrind iproute2
    python3-yaml varnish brotli zstd
)

if [[ $(debian_version) == 12 ]]; then
    # Debian 12's unversioned Boost is 1.74, and its promtool comes only with the server.
    build_packages+=(libboost1.81-dev libboost-json1.81-dev)
else
    build_packages+=(libboost-dev libboost-json-dev)
    test_packages+=(promtool)
fi

# Debian's Python modules are invisible to an interpreter from pyenv or a virtual environment.
system_python() {
    if [[ -x /usr/bin/python3 ]]; then echo /usr/bin/python3; else echo python3; fi
}

# Relative paths let a clone in another folder share the cache. Without the sloppiness, ccache
# skips whatever uses a precompiled header, and files that were checked out a moment ago.
export CCACHE_BASEDIR=$root
export CCACHE_NOHASHDIR=1
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime

die() {
    echo "$0: $*" >&2
    exit 1
}

is_supported_system() {
    [[ $(debian_version) == 1[23] ]]
}

missing_packages() {
    local package
    for package in "$@"; do
        dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
            grep -x installed >/dev/null || echo "$package"
    done
}

install_packages() {
    local missing
    # shellcheck disable=SC2207  # Package names hold no spaces or wildcards.
    missing=($(missing_packages "$@"))
    ((${#missing[@]} > 0)) || return 0

    if ! is_supported_system; then
        echo "Packages are installed for you only on Debian 12 and 13. If the next step fails," \
            "install your system's equivalents of these (Boost must be 1.81 or later):" >&2
        echo "  ${missing[*]}" >&2
        return 0
    fi

    echo "Installing ${missing[*]}" >&2
    if ((EUID == 0)); then
        "$root/scripts/apt-install" "${missing[@]}" >&2
    elif command -v sudo >/dev/null; then
        sudo "$root/scripts/apt-install" "${missing[@]}" >&2
    else
        die "sudo is not installed. As root, run: $root/scripts/apt-install ${missing[*]}"
    fi
}

# The copy of the lock file tells whether what is installed is current, so that later runs need no network.
install_npm_packages() {
    local folder=$root/tests/e2e/npm
    local installed=$folder/node_modules/.installed-lock.json
    if cmp --silent "$folder/package-lock.json" "$installed"; then return 0; fi

    # A Node.js from elsewhere brings its own npm, and conflicts with Debian's.
    command -v npm >/dev/null || install_packages npm
    command -v npm >/dev/null || die "npm is not installed"
    (cd "$folder" && npm ci --include=dev --ignore-scripts --no-audit --no-fund --no-update-notifier >&2)
    cp "$folder/package-lock.json" "$installed"
}

# Usage: install_from_conda_forge FOLDER PACKAGE...
# Without these packages their tests skip, unless TIDEGATE_REQUIRE_SERVERS is set.
install_from_conda_forge() {
    local folder=$root/$1
    shift
    if [[ -f $folder/.installed && $(<"$folder/.installed") == "$*" ]]; then return 0; fi
    if command -v micromamba >/dev/null &&
        micromamba create --quiet --yes --prefix "$folder" --override-channels -c conda-forge "$@" >&2; then
        echo "$*" >"$folder/.installed"
    else
        echo "micromamba is missing or failed, so these are not installed: $*" >&2
    fi
}

# Debian has no API server, Helm or Consul.
install_registry_servers() {
    install_from_conda_forge build-servers kubernetes-server kubernetes-client kubernetes-helm etcd consul
}

# Debian lacks them, and its protobuf is too old for them. The tests import them into the system's Python.
install_otlp_definitions() {
    local version
    version=$("$(system_python)" -c 'import sysconfig; print(sysconfig.get_python_version())')
    install_from_conda_forge build-otlp "python=$version" opentelemetry-proto googleapis-common-protos
}

# Usage: configure PRESET ON|OFF, where the second argument says whether to include the tests.
configure() {
    (cd "$root" && cmake --preset "$1" -DTIDEGATE_TESTS="$2" --log-level=WARNING)
}

# Usage: build PRESET [CMAKE_ARGUMENT]...
build() {
    # Ninja's default of two jobs more than there are cores only adds to the memory needed.
    (cd "$root" && cmake --build --preset "$@" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}")
}

# Builds build/tidegate alone. Reports on stderr, since stdout is for the access log or for results.
build_gateway() {
    install_packages "${build_packages[@]}"
    if [[ ! -f $root/build/build.ninja ]]; then
        local tests=OFF
        [[ -n $(missing_packages "${test_packages[@]}") ]] || tests=ON
        configure release "$tests" >&2
    fi
    build release --target tidegate >&2
}
