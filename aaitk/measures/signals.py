"""The signal that a gesture follows."""

from collections.abc import Collection

from aaitk.ema.signals import signals_of  # noqa: F401
from aaitk.ema.tract_variables import CONSTRICTIONS
from aaitk.errors import AaitkError


def signal_named(typed: str, names: Collection[str], purpose: str) -> str:
    """The signal that a user means, in whatever case."""
    spellings = {name.casefold(): name for name in names}
    if typed.casefold() not in spellings:
        if typed.upper() in CONSTRICTIONS and set(CONSTRICTIONS[typed.upper()]) <= set(names):
            raise AaitkError(f"{typed} is measured to a palate; give --palate with a trace, or else --palate tongue")
        raise AaitkError(f"there is no signal {typed} {purpose}; choose among {', '.join(names)}")
    return spellings[typed.casefold()]
