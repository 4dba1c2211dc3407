# Completion for smolder, smolderd and flamegraph. It asks the program's own --help.
# shellcheck shell=bash

_smolder_subcommands() {
    "$1" --help 2>/dev/null | sed -nE -e '/^Commands:/,/^$/s/^  ([a-z]+) .*/\1/p' \
        -e '1,/^$/s/^(Usage:)? +[a-z]+ ([a-z]+) .*/\2/p'
}

_smolder() {
    local current=$2 previous=$3 command=("${1/#\~\//$HOME/}") word words='' subcommands
    COMPREPLY=()

    # What follows -- is another program's.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word != -- ]] || return 0
    done

    subcommands=$(_smolder_subcommands "${command[0]}")
    if ((COMP_CWORD > 1)) && grep -qxF -e "${COMP_WORDS[1]:-?}" <<<"$subcommands"; then
        command+=("${COMP_WORDS[1]}")
    fi

    if [[ $current == -* ]]; then
        words="--help $("${command[@]}" --help 2>/dev/null | sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p')"
    elif [[ $previous == --type || $previous == -t ]]; then
        words='cpu offcpu wall wakeup gpu gpu_idle'
    elif [[ $previous == --format ]]; then
        words='pprof html svg folded json text'
    elif ((COMP_CWORD == 1)); then
        words=$subcommands
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current" | sort -u)

    # A file may stand in the place of flamegraph's subcommand.
    if [[ $1 == *flamegraph && $current != -* ]] && ((COMP_CWORD == 1)); then
        compopt -o filenames 2>/dev/null
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$current")
    fi
}

complete -o default -F _smolder smolder smolderd flamegraph
