# shellcheck shell=bash disable=SC2034
# Installs what is missing. Sourced by deploy/quickstart, deploy/package and tests/run, from the repository's root.

cache=${TPAGENT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tpagent}

# Messages repeat arguments and paths, whose control characters cat spells out.
say() {
    printf '\n== %s\n' "$*" | cat -v >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" | cat -v >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "there is no sudo; as root, run: $*"
    fi
}

# Prints the entries of a list file, without its comments.
listed_in() {
    sed -E '/^(#|$)/d' "$1"
}

update_apt_once() {
    [[ -n ${apt_updated-} ]] || as_root apt-get update -qq
    apt_updated=1
}

install_packages() {
    local package missing=()
    if ! command -v dpkg-query >/dev/null; then
        say "This is neither Debian nor Ubuntu; assuming that the equivalents of these are installed: $*"
        return
    fi
    for package; do
        dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    update_apt_once
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends -o DPkg::Lock::Timeout=600 "${missing[@]}"
}

install_packages_listed_in() {
    local packages
    mapfile -t packages < <(listed_in "$1")
    install_packages "${packages[@]}"
}

# cached NAME COMMAND...: has COMMAND fill the folder $folder, which is $cache/NAME, unless the same command has
# already done so. A run that was cut short leaves no stamp, and is repeated.
cached() {
    local folder=$cache/$1
    shift
    [[ ! -f $folder/.made-by || $(<"$folder/.made-by") != "$*" ]] || return 0
    say "Preparing $folder"
    rm -rf "$folder"
    mkdir -p "$folder"
    "$@" >&2
    printf '%s\n' "$*" >"$folder/.made-by"
}

need_pip() {
    python3 -m pip --version >/dev/null 2>&1 || install_packages python3-pip
}

unpack_wheels() {
    need_pip
    python3 -m pip install --quiet --no-deps --only-binary :all: --target "$folder" "$@"
}

# Prints the folder of an installed toolkit that has the headers of CUDA 13, CUPTI and NVTX, or fails.
find_toolkit() {
    local root nvcc
    nvcc=$(command -v nvcc) && nvcc=$(realpath "$nvcc")
    for root in "${CUDA_HOME-}" "${nvcc%/bin/nvcc}" /usr/local/cuda; do
        if grep -qsE '^#define CUDA_VERSION +1[3-9][0-9]{3}' "$root/include/cuda.h" &&
            [[ -f $root/include/nvtx3/nvToolsExt.h ]] &&
            [[ -f $root/include/cupti.h || -f $root/extras/CUPTI/include/cupti.h ]]; then
            echo "$root"
            return
        fi
    done
    return 1
}

# Sets cuda_root, for -DTPAGENT_CUDA_ROOT, to NVIDIA's wheels. pyproject.toml names them.
use_cuda_wheels() {
    local wheels
    mapfile -t wheels < <(grep -oE 'nvidia-[a-z-]+==[0-9.*]+' pyproject.toml)
    cached cuda-wheels unpack_wheels "${wheels[@]}"
    cuda_root=$cache/cuda-wheels/nvidia/cu13
}

# Sets cuda_root to $TPAGENT_CUDA_ROOT, else the toolkit, else NVIDIA's wheels.
choose_cuda_root() {
    cuda_root=${TPAGENT_CUDA_ROOT:-$(find_toolkit)} || use_cuda_wheels
}
