#!/bin/bash
# record.sh BUILD OUT [NAME...]: records the runs of cases.tsv, or the named ones, into OUT/NAME. Needs a GPU.
# OUT/NAME.ms gets the program's own median step. $JOBS runs start together and take turns through $TURN.
set -u
if (($# < 2)); then
  echo "usage: $0 BUILD OUT [NAME...]" >&2
  exit 2
fi
source_dir=$(dirname "$(realpath "$0")")
tpagent=$(realpath "$1")/tpagent
out=$(realpath -m "$2")
shift 2
names=("$@")
((${#names[@]})) || mapfile -t names < <(awk -F '\t' 'NR > 1 { print $1; print $2 }' "$source_dir/cases.tsv")

# Recordings hold the programs' paths, which should not depend on the checkout.
copy=/tmp/example/more
mkdir -p "$out" "$copy" && cp "$source_dir"/{torch,jax}_loops.py "$copy" && cd "$copy" || exit

record() {
  local name=$1 program=torch_loops.py status
  grep -q "^def ${name%.*}(" jax_loops.py && program=jax_loops.py
  rm -rf "${out:?}/${name:?}"
  # The limit includes the wait for the turn.
  timeout -k 5 "${LIMIT:-400}" "$tpagent" run --quiet -o "$out/$name" -- \
    python3 "$program" "${name%.*}" "${name##*.}" >"$out/$name.ms" 2>"$out/$name.err" </dev/null
  status=$?
  if ((status == 0)) && [[ -s $out/$name.ms ]]; then
    echo "$name $(tail -n 1 "$out/$name.ms") ms"
  else
    echo "$name FAILED with status $status: $(tail -n 1 "$out/$name.err" | cut -c 1-200)"
    return 1
  fi
}
export -f record
export tpagent out TURN=${TURN:-/tmp/turn} OMP_NUM_THREADS=1
printf '%s\n' "${names[@]}" | xargs -P "${JOBS:-4}" -n 1 bash -c 'record "$@"' record
