# shellcheck shell=bash
# bash completion for perfcount(1). Commands and options come from its --help, and sets and events from the daemon.

# Offers the lines of standard input that start with $2, after $1. compgen -W would expand them as shell words.
_perfcount_offer() {
    local line
    while IFS= read -r line; do
        [[ $line == "$2"* ]] && COMPREPLY+=("$1$line")
    done
    return 0
}

_perfcount_ask() {
    PERFCOUNT_TIMEOUT=1s "${perfcount[@]}" "$@" 2>/dev/null
}

_perfcount_cgroup_sets() {
    _perfcount_ask status | sed -En 's/^([[:alnum:]_.-]+)( .*)?  (your own jobs|bpf|kernel)(  .*)?$/\1/p'
}

# A read of all sets leaves out those in which the caller has only their own jobs.
_perfcount_sets() {
    { _perfcount_ask read --csv | sed 1d | cut -d, -f2 && _perfcount_cgroup_sets; } |
        grep -Ex '[[:alnum:]_.-]+' | sort -u
}

_perfcount_names_in_sets() {
    _perfcount_ask read --csv --last 10s "$@" | sed 1d | cut -d, -f5 | grep -Ex '[[:alnum:]_.:/-]+' | sort -u
}

_perfcount_listed() {
    _perfcount_ask list "$@" | sed -En 's/^  ([^ ]+(, [^ ]+)*).*/\1/p' | tr -s ', ' '\n' | grep -Ex '[[:alnum:]_.:/-]+'
}

# The last item of a list with commas. Readline has already cut the word at its last colon.
_perfcount_offer_item() {
    local before=${cur%"${cur##*[,\{]}"}
    _perfcount_offer "$before" "${cur#"$before"}"
    __ltrim_colon_completions "$cur"
}

# The probes that ITEM may become: its kind, then its file, then a function or an SDT probe in that.
_perfcount_probes() {
    local kind=${1%%:*} rest=${1#*:} name
    case $1 in
    usdt:*:*) _perfcount_ask list sdt "${rest%%:*}" | awk 'NR > 1 { print $1 ":" $2 }' ;;
    uprobe:*:*) { nm -- "${rest%%:*}"; nm -D -- "${rest%%:*}"; } 2>/dev/null | awk '$2 ~ /^[TtW]$/ { print $3 }' ;;
    usdt:* | uprobe:*) compgen -f -- "$rest" ;;
    esac | cut -d@ -f1 | grep -Ex '[[:alnum:]_.:/+-]+' | while read -r name; do
        if [[ $rest == *:* ]]; then
            echo "$kind:${rest%%:*}:$name"
        elif [[ -d $name ]]; then
            echo "$kind:$name/"
        else
            echo "$kind:$name:"
        fi
    done
}

_perfcount_offer_event() {
    _perfcount_offer_item < <(_perfcount_listed; printf '%s\n' uprobe: usdt:; _perfcount_probes "${cur##*[,\{]}")
    [[ ${cur##*[,\{]} != u* || ${COMPREPLY[0]:-} != *[:/] ]] || compopt -o nospace
}

_perfcount_value() {
    case $1:$2 in
    stat:-e | stat:--event) _perfcount_offer_event ;;
    record:-e | record:--event) _perfcount_offer_item < <(_perfcount_listed) ;;
    stat:-M | stat:--metrics) _perfcount_offer_item < <(_perfcount_listed metric) ;;
    *:-p | *:--pid | stat:-t | stat:--tid) _perfcount_offer_item < <(command ps -A -o pid= | tr -d ' ') ;;
    stat:-u | stat:--uid | jobs:--uid) _perfcount_offer "" "$cur" < <(compgen -u) ;;
    *:-o | *:--output | stat:--save | :--socket) _filedir ;;
    record:--call-graph) _perfcount_offer "" "$cur" < <(printf '%s\n' fp dwarf) ;;
    report:-i | report:--input | report:--kallsyms | report:--root | report:--debug-dir) _filedir ;;
    report:--by) _perfcount_offer_item < <(printf '%s\n' function file thread process) ;;
    report:-e | report:--event) ;;
    jobs:--sort)
        _perfcount_offer "" "$cur" < <(printf '%s\n' start end duration name && _perfcount_names_in_sets "${3:-jobs}")
        ;;
    *:--since | *:--until | *:--at) _perfcount_offer "" "$cur" < <(printf '%s\n' now today yesterday) ;;
    *:-e | *:--events | *:--sort) _perfcount_offer_item < <(_perfcount_names_in_sets) ;;
    *:--by) _perfcount_offer "" "$cur" < <(printf '%s\n' cpu core die socket node pmu cgroup) ;;
    esac
}

_perfcount_operand() {
    case $1:$# in
    :* | help:1) _perfcount_offer "" "$cur" < <(_perfcount_ask --help | sed -En 's/^  ([a-z]+)  .*/\1/p') ;;
    read:* | watch:* | top:* | history:1 | get:1 | check:1) _perfcount_offer "" "$cur" < <(_perfcount_sets) ;;
    report:1) _filedir ;;
    compare:1 | compare:2) _filedir ;;
    jobs:1) _perfcount_offer "" "$cur" < <(_perfcount_cgroup_sets) ;;
    get:2 | check:2) _perfcount_offer_item < <(_perfcount_names_in_sets "$2") ;;
    explain:*) _perfcount_offer_event ;;
    list:1) _perfcount_offer_item < <(_perfcount_listed; echo sdt) ;;
    list:2) [[ $2 != sdt ]] || _filedir ;;
    esac
}

_perfcount() {
    local cur words cword
    _init_completion -n := || return

    local perfcount=("${words[0]}") command='' operands=() help option i
    help=$(_perfcount_ask --help)
    for ((i = 1; i <= cword; i++)); do
        option=${words[i]}
        if [[ $command == @(stat|record|lease) && ($option != -* || ${words[i - 1]} == --) ]]; then
            _perfcount_command_at "$i"
            return
        elif ((i == cword)); then
            break
        elif [[ $option == -* && $help =~ [[:space:]]"$option"(,\ --[a-z-]+)?\ [A-Z] ]]; then
            if ((++i == cword)); then
                _perfcount_value "$command" "$option" "${operands[@]}"
                return
            fi
            [[ $option == --socket ]] && perfcount+=(--socket "${words[i]}")
        elif [[ $option != -* && -z $command ]]; then
            command=$option
            help=$(_perfcount_ask "$command" --help)
        elif [[ $option != -* ]]; then
            operands+=("$option")
        fi
    done

    if [[ $cur == --*=* ]]; then
        option=${cur%%=*} cur=${cur#*=}
        _perfcount_value "$command" "$option" "${operands[@]}"
    elif [[ $cur == -* ]]; then
        _perfcount_offer "" "$cur" < <(sed -En 's/^ +(-., )?(--[a-z-]+).*/\2/p' <<<"$help")
    else
        _perfcount_operand "$command" "${operands[@]}"
    fi
}

# Hands the words from number $1 on to the completion of the command that they name. COMP_WORDS is cut at : and = too.
_perfcount_command_at() {
    local wanted offset=0 seen=''
    wanted=$(printf %s "${words[@]:0:$1}")
    while ((${#seen} < ${#wanted} && offset < COMP_CWORD)); do
        seen+=${COMP_WORDS[offset++]}
    done
    _command_offset "$offset"
}

complete -F _perfcount perfcount
