#!/bin/bash
# An agent loop with curl and jq. See ../agent-loop.md.
set -euo pipefail
: "${WARMBOX_URL:?}" "${WARMBOX_TOKEN:?}"

# Stands in for a model: given the results so far, it prints the next command, or nothing.
model() {
    local script=(
        'echo hello > draft.txt; sleep 1h > /dev/null 2>&1 &'
        'cp draft.txt published.txt'
        'grep -r hello | sort; pidof -q sleep && echo worker runs || echo worker is gone'
    )
    echo "${script[$#]-}"
}

# api METHOD PATH [JSON]. The token is kept off the command line, where others could read it.
api() {
    local reply
    reply=$(curl -sS --fail-with-body -X "$1" "$WARMBOX_URL/v1$2" --data-raw "${3-}" \
        -H @<(echo "Authorization: Bearer $WARMBOX_TOKEN")) || { echo "$reply" >&2 && return 1; }
    printf %s "$reply"
}

# Frozen, the sandbox uses no CPU. The next command wakes it, or replaces it if it has died.
approved() {
    api POST "/sessions/$id/suspend" > /dev/null
    echo "$id is asleep. Allow it? [y/N]"
    read -r answer && [[ $answer == y ]]
}

# A command that a crash cuts off has the status `lost`. Whether to repeat it is the model's choice.
execute() {
    api POST "/sessions/$id/exec" "$(jq -n --arg command "$1" '{$command}')" |
        jq -r '"\(.stdout)\(.stderr)[\(.status) \(.exit_code // "-"), generation \(.generation)]"'
}

id=$(api POST /sessions | jq -r .id)
trap 'api DELETE "/sessions/$id"' EXIT

results=()
while command=$(model "${results[@]}") && [[ $command ]]; do
    echo "\$ $command"
    if [[ $command != *publish* ]] || approved; then
        results+=("$(execute "$command")")
    else
        results+=('[refused]')
    fi
    echo "${results[-1]}"
done
