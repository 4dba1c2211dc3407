# Completion for smolder, smolderd and flamegraph. It asks the program's own --help.
# shellcheck shell=bash

_smolder_subcommands() {
    local usage='1,/^$/s/^(Usage:)? +[a-z]+ ([a-z]+) .*/\2/p'

    # A subcommand's usage names only itself.
    (($# == 1)) || usage=
    "$@" --help 2>/dev/null | sed -nE -e '/^Commands:/,/^$/s/^  ([a-z]+) .*/\1/p' -e "$usage"
}

_smolder() {
    local current=$2 previous=$3 command=("${1/#\~\//$HOME/}") word words='' subcommands
    COMPREPLY=()

    # What follows -- is another program's.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word != -- ]] || return 0
    done

    subcommands=$(_smolder_subcommands "${command[0]}")
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        grep -qxF -e "${word:-?}" <<<"$subcommands" || break
        command+=("$word")
        subcommands=$(_smolder_subcommands "${command[@]}")
    done

    if [[ $current == -* ]]; then
        words="--help $("${command[@]}" --help 2>/dev/null | sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p')"
    elif [[ $previous == --type || $previous == -t ]]; then
        words=$("${command[@]}" --help 2>/dev/null | sed -nE '/^Types:/,/^$/s/^  ([a-z_]+): .*/\1/p')
    elif [[ $previous == --frames ]]; then
        words=$("${command[@]}" --help 2>/dev/null | sed -nE '/ --frames KIND/{s/.*: //; s/,| or |;/ /gp}')
    elif [[ $previous == --format ]]; then
        words=$("${command[@]}" --help 2>/dev/null | sed -nE 's/,| or / /g; s/^ +--format FORMAT +write//p')
    elif [[ $previous == --sort && ${command[2]:-} == spans ]]; then
        words='latency running runnable blocked unknown start end pid tid name comm thread'
    elif ((COMP_CWORD == ${#command[@]})); then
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
