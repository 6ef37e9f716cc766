# shellcheck shell=bash disable=SC2154
# Installs the tests' tools into the cache folder. Sourced by tests/run, after deploy/setup.sh.

# Sets python and puts its programs on PATH. $TPAGENT_TEST_VENV names an environment to use as it is.
prepare_python() {
    local venv=${TPAGENT_TEST_VENV:-$cache/venv}
    if [[ -z ${TPAGENT_TEST_VENV-} ]] && ! cmp -s tests/requirements.txt "$venv/requirements.txt"; then
        say "Installing tests/requirements.txt into $venv"
        python3 -m venv "$venv"
        "$venv/bin/python" -m pip install --quiet -r tests/requirements.txt
        cp tests/requirements.txt "$venv/"
    fi
    python=$venv/bin/python
    PATH=$venv/bin:$PATH
}

# Lets a fresh checkout, in any folder, reuse what an earlier one compiled and checked. Sets results.
share_results() {
    results=$cache/results
    export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1 TPAGENT_TEST_TRITON_CACHE=$results/triton
    # Or every pytest worker would compile every test file.
    unset PYTHONDONTWRITEBYTECODE
}

prepare_other_versions() {
    local abi
    abi=$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
    cached "tritonparse-0.1.1-$abi" unpack_wheels tritonparse==0.1.1
    cached "triton-newest-$abi" unpack_wheels triton
    cached "triton-3.2-$abi" unpack_wheels triton==3.2.0
    export TPAGENT_TEST_OLD_TRITON=$cache/triton-3.2-$abi
    export TPAGENT_TEST_OLD_TRITONPARSE=$cache/tritonparse-0.1.1-$abi
    export TPAGENT_TEST_NEW_TRITON=$cache/triton-newest-$abi
}

from_conda_forge() {
    micromamba create --quiet --yes --prefix "$folder/env" --override-channels --channel conda-forge "$@"
}

# Prints the path of CPython $1 from pyenv or the system, or nothing. pyenv's shims fail unless selected.
find_cpython() {
    local candidate
    for candidate in "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python"$1" $(type -ap "python$1"); do
        if "$candidate" -c '' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
}

prepare_cpythons() {
    local version found all=
    for version in 3.10 3.11 3.12 3.13 3.14 3.15; do
        found=$(find_cpython $version)
        if [[ -z $found ]] && command -v micromamba >/dev/null; then
            cached "cpython-$version" from_conda_forge "python=$version.*=*_cp${version/./}"
            found=$cache/cpython-$version/env/bin/python$version
        fi
        [[ -n $found ]] || say "CPython $version is not installed and there is no micromamba, so it goes untested"
        all+=${found:+:$found}
    done
    export TPAGENT_TEST_PYTHONS=${all#:}
}

# RHEL 9's glibc, the oldest that the packages run on.
prepare_old_glibc() {
    command -v micromamba >/dev/null && [[ $(uname -m) == x86_64 ]] || return 0
    cached glibc-2.34 from_conda_forge sysroot_linux-64=2.34
    export TPAGENT_TEST_OLD_GLIBC=$cache/glibc-2.34/env/x86_64-conda-linux-gnu/sysroot/lib64
}

# unpack_debs ARCHITECTURE PACKAGE...: unpacked and not installed, so that no service starts and the system's
# architectures stay as they are.
unpack_debs() {
    local deb options=(-qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o APT::Sandbox::User=root
        -o "Dir::State::Lists=$folder/apt" -o "Dir::Cache=$folder/apt" -o Dir::State::Status=/dev/null)
    shift
    mkdir -p "$folder/apt/partial"
    apt-get "${options[@]}" update
    (cd "$folder/apt" && apt-get "${options[@]}" download "$@")
    for deb in "$folder"/apt/*.deb; do
        dpkg-deb --extract "$deb" "$folder"
    done
    rm -r "$folder/apt"
}

prepare_servers() {
    cached servers unpack_debs "$(dpkg --print-architecture)" slurmctld slurmd prometheus prometheus-node-exporter
    PATH=$cache/servers/usr/sbin:$cache/servers/usr/bin:$PATH:/usr/sbin
    # Newer releases have promtool in a package of its own.
    command -v promtool >/dev/null || install_packages promtool
    if ! command -v kustomize >/dev/null && command -v micromamba >/dev/null; then
        cached kustomize from_conda_forge kustomize
        PATH=$PATH:$cache/kustomize/env/bin
    fi
}

# The build's libraries for aarch64, under $cache/aarch64.
prepare_aarch64() {
    local libraries
    install_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    mapfile -t libraries < <(listed_in deploy/build-packages.txt | grep -e '-dev$' | grep -v libc6)
    cached aarch64 unpack_debs arm64 "${libraries[@]}"
}
