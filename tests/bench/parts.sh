#!/usr/bin/env bash
# Sourced by the GPU benchmarks, each of whose parts is a function.

# For any one program, so that a hang costs only its own part.
time_limit=60

# Runs each part by itself, so that one's failure leaves the others their figures. Fails if any did.
run_parts() {
    local part began status failed=()
    for part in "$@"; do
        began=$SECONDS
        # Bash ignores -e in a command that is tested, even in a subshell.
        set +e
        (
            set -e
            "$part"
        )
        status=$?
        set -e
        echo "-- $part: $((SECONDS - began)) s"
        if ((status)); then
            failed+=("$part")
        fi
    done
    if ((${#failed[@]})); then
        echo "Failed: ${failed[*]}" >&2
        return 1
    fi
}

# Runs a program outside a capture.
limited() {
    timeout "$time_limit" "$@"
}

# capture_with KTRACE DIRECTORY ARGUMENT...   Its summary shows whether every event was kept.
capture_with() {
    "$1" capture --clobber --timeout "$time_limit" -o "$2" "${@:3}" 2>&1 | grep -v 'open it with'
}

has_triton() {
    if python3 -c 'import importlib.util as u; exit(not (u.find_spec("torch") and u.find_spec("triton")))'; then
        return 0
    fi
    echo "Not measured, since PyTorch or Triton is not installed"
    return 1
}
