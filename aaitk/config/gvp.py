"""Settings of the GVP-HMM."""

from pydantic import Field

from aaitk.config.base import Settings


class GvpSettings(Settings):
    max_order: int = Field(
        default=2, ge=0, le=5, description="highest polynomial order that BIC may choose; 0 is a plain HMM"
    )
    ridge: float = Field(
        default=300.0, gt=0, description="pull of a state's polynomial toward the one that all states share, in frames"
    )
    variance_floor: float = Field(
        default=0.3, gt=0, le=1, description="least scale that a polynomial may give a variance"
    )
    passes: int = Field(
        default=3, ge=0, le=100, description="rounds of aligning states within phones and re-estimating"
    )
