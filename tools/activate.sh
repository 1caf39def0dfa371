# shellcheck shell=bash
# Source this, in bash or zsh, to get an aaitk that can train. One that is already on the PATH is used with whatever torch
# it has. Otherwise tools/venv is used, and built first if it is missing or the pinned versions have changed.
_tools=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" >/dev/null && pwd)  # zsh names a sourced file in $0
if ! aaitk download --help &>/dev/null; then  # this command needs aaitk[train]
    if ! cmp -s "$_tools/constraints.txt" "$_tools/venv/installed.txt"; then
        bash "$_tools/make_venv.sh" || return
    fi
    export PATH="$_tools/venv/bin:$PATH"
fi
unset _tools
