# shellcheck shell=bash
# Source this to read `--name value` and `--name=value` into the variables that the script has already set.
#
# `-` and `_` are the same in a name. An array collects every value given. `--help` prints $help_message.
# Where the array `options` is set, only the variables that it lists are options. Other arguments stay in "$@".

while [[ $# -gt 0 && $1 == -* ]]; do
    if [[ $1 == --help || $1 == -h ]]; then
        printf '%s\n' "${help_message:-No help is written for $0.}"
        exit 0
    fi
    _flag=${1%%=*}
    _name=${_flag#--}
    _name=${_name//-/_}
    if [[ ! $_name =~ ^[a-z][a-z0-9_]*$ || " ${options[*]-$_name} " != *" $_name "* ]] ||
        ! _declaration=$(declare -p "$_name" 2>/dev/null); then
        echo "$0: unknown option $_flag; see --help" >&2
        exit 2
    fi
    if [[ $1 == *=* ]]; then
        _value=${1#*=}
    elif [[ $# -ge 2 ]]; then
        shift
        _value=$1
    else
        echo "$0: $_flag needs a value" >&2
        exit 2
    fi
    shift
    if [[ $_declaration == "declare -a"* ]]; then
        eval "$_name+=(\"\$_value\")"
    else
        printf -v "$_name" %s "$_value"
    fi
done
unset _flag _name _value _declaration
