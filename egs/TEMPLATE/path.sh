# shellcheck shell=bash
# Puts aaitk on the PATH. In a checkout, tools/activate.sh installs it first if need be.
_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
if [[ -f $_root/tools/activate.sh ]]; then
    # shellcheck source=/dev/null
    source "$_root/tools/activate.sh"
fi
export PATH=$PATH:$_root/utils
unset _root
