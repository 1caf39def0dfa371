"""The drawing of a head in midsagittal section, before it is fitted to anyone.

A point is x + 1j * y: millimetres forward and up from the tip of the upper incisors. Each shape is a smooth line
through knots, and a knot moves with some of the handles that `anatomy` places in every frame.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

# The lips' handles are where they meet, the jaw's is the lower incisors' tip, and the tongue's lie on its surface.
HANDLES = {"upper": 7 - 2j, "lower": 6 - 2j, "jaw": -3 - 4j}
HANDLES |= {"apex": -6 - 7j, "TT": -13 - 3j, "TB": -29 + 3j, "TD": -47 + 1j, "root": -62 - 25j, "velum": 0j}
LOWERING = 4.5 - 3j  # of the velum in a nasal
WALL = -76  # x of the back of the throat
FAR = 400  # out of any view

# From the gum behind the incisors to the base of the uvula.
ROOF = np.array([-4.6 + 4j, -7 + 5j, -11 + 6.6j, -15 + 9j, -20 + 12j, -27 + 14j, -35 + 14.4j, -43 + 13.6j])
ROOF = np.append(ROOF, [-51 + 12.4j, -58 + 10.4j, -63 + 7.4j])
HARD_PALATE_END = -45
NOSE_FLOOR = 22
# The face, from where each lip meets the other. A lip's sensor lies somewhere on this line.
UPPER_FACE = np.array([2.8 + 1j, 5 + 3.8j, 5.3 + 7j, 4 + 10.5j, 3.3 + 15j, 4 + 19j])
LOWER_FACE = np.array([2.8 - 1j, 5 - 3.8j, 4.8 - 7.5j, 2.2 - 11.5j, 0 - 16j, 0.4 - 22j, 2 - 29j, 1 - 36j])

SKIN, MUSCLE, IDLE = ("#f3dccb", "#8c6b5a"), ("#e9968f", "#9c4845"), ("#e4e1de", "#a8a29c")
LIP, BONE = ("#e5a79b", "#b27a6e"), ("#faf3e3", "#bfae8e")
ENAMEL = ("#ffffff", "#6f675e")


class Knot(NamedTuple):
    place: complex  # while every handle is at rest
    shares: Mapping[str, float] = {}  # of each handle's movement


Shape = tuple[str, tuple[str, str], list[list[Knot]]]  # its name, fill and edge, and smooth strokes between corners


def shapes(rest: Mapping[str, complex], roof: np.ndarray, wall: float, lips: tuple[complex, complex]) -> list[Shape]:
    """In painting order, for handles that `rest` there, a (points,) `roof` from front to back, and the `wall`'s x.

    The sensors of the `lips` lie so far from their handles. The tongue comes first, so it flattens where it touches.
    """
    rise = max(0.0, float(roof.imag.max()) + 7 - NOSE_FLOOR)

    def fixed(*places: complex) -> list[Knot]:
        """What lies behind the teeth is stretched to reach the wall, and the nose rises to clear the roof."""
        stretched = [complex(z.real * (wall / WALL if z.real < 0 else 1), z.imag) for z in map(complex, places)]
        return [Knot(z + 1j * rise * min(max((z.imag - 10) / 8, 0), 1) * (z.real < 0)) for z in stretched]

    def on(handle: str, *offsets: complex, share: float = 1.0, **others: float) -> list[Knot]:
        return [Knot(rest[handle] + offset, {handle: share, **others}) for offset in offsets]

    def rigid(*places: complex) -> list[Knot]:
        return [Knot(complex(place)) for place in places]

    def skin(handle: str, line: np.ndarray, sensor: complex, base: str = "") -> list[Knot]:
        """It moves with the lip as far as the sensor, and then more and more with the `base`, if that moves."""
        depths, reach = np.abs(line.imag), max(abs(sensor.imag), 7.5)
        shares = np.interp(depths, [reach, min(reach + 13, depths[-1] + 2)], [1, 0])
        return [Knot(rest[handle] + z, {handle: s, base: 1 - s}) for z, s in zip(line, shares, strict=True)]

    # The back of the tongue is a quarter of an ellipse, from the last sensor down to the root.
    span = rest["TD"] - rest["root"]
    back = [
        Knot(rest["root"] + span.real * (1 - np.sin(a)) + 1j * span.imag * np.cos(a), {"TD": share, "root": 1 - share})
        for a, share in ((1.05, 0.55), (0.55, 0.85))
    ]
    tongue = [
        *on("root", 10 - 25j, 4.5 - 20j, share=0.4),
        *on("root", 1 - 10j, share=0.75),
        *on("root", 0),
        *back,
        *(knot for handle in ("TD", "TB", "TT") for knot in on(handle, 0)),
        *on("apex", 0),
        *on("apex", 0.6 - 3.6j, share=0.8, TT=0.2),  # the underside lags, so that a raised apex stays thick
        *on("apex", -2.6 - 7.8j, share=0.45, TT=0.55),
        *on("apex", -6.6 - 14j, share=0.2, TT=0.6, jaw=0.2),
        *on("jaw", -11 - 33j),
        Knot((rest["root"] + rest["jaw"]) / 2 - 28j, {"root": 0.2, "jaw": 0.6}),
    ]

    upper_lip = [
        *on("upper", -5.8 + 7.5j, share=0.35),
        *on("upper", -5.4 + 2.8j, share=0.8),
        *on("upper", -3.2 + 0.3j, 0),
        *skin("upper", UPPER_FACE, lips[0]),
    ]
    nose = rest["upper"] + np.array([13.5 + 24.5j, 18 + 27.5j, 19 + 33j, 15 + 42j, 7 + 56j, 3 + 68j, 6 + 84j])
    nostril = rest["upper"] + 8 + 22.4j
    end = roof[-1]
    # The velum is raised against the back of the throat, and so shuts off the nose.
    velum = [(complex(wall - 0.6, end.imag + 6), 1.3), (end - 9.6 - 2j, 1), (end - 8.8 - 9j, 1.2)]
    velum += [(end - 6.6 - 12j, 1.3), (end - 4.4 - 10j, 1.2), (end - 3.2 - 4.6j, 0.7)]
    upper_head = [
        rigid(roof[0] + 2, -4.4 + 13j),  # behind the tooth
        [*upper_lip, Knot(nostril)],
        [
            *rigid(nostril, nostril - 3 + 2.6j),
            *fixed(-0.1 + 24.4j, -16 + 22.6j, -34 + 22j, -50 + 22j),
            Knot(fixed(-64 + 20.5j)[0].place, {"velum": 0.5}),
            *(Knot(place, {"velum": share}) for place, share in velum),
            *rigid(*roof[::-1]),
        ],
    ]
    skull = [
        rigid(*nose),
        rigid(nose[-1] + 1j * FAR, -FAR + 1j * FAR, -FAR - 1j * FAR, wall - 1j * FAR),
        [
            *fixed(-72 - 90j, -74 - 62j, -75 - 42j, -76 - 22j, -76.3, -76 + 10j, -75.6 + 20j),
            *fixed(-72 + 28j, -63 + 31.5j, -50 + 33.5j, -32 + 36j, -14 + 36.5j),
            *rigid(nose[0] - 14 + 9.5j, nose[0] - 5 + 5j, nose[0]),
        ],
    ]
    bone_end = HARD_PALATE_END * wall / WALL
    hard = np.linspace(-8, bone_end, 7)
    hard = hard + 1j * (np.interp(hard, roof.real[::-1], roof.imag[::-1]) + np.linspace(2.2, 3, 7))
    hard_palate = [
        [*rigid(-4 + 6.5j, *hard), *fixed(-46.5 + 19.6j, -34 + 20j, -16 + 20.5j, -0.1 + 21.5j)],
        rigid(-1 + 16j, -1.4 + 9j),
    ]
    vertebra = np.array([-9, -2, 0 - 2j, -0.4 - 7j, -12j, -2 - 14j, -14 - 14j, -16 - 12j, -16 - 2j, -14, -9])
    spine = [fixed(*(top + vertebra)) for top in (-81 + 6j, -81 - 11j, -80.5 - 28j, -79.7 - 45j, -78.7 - 62j)]

    lower_lip = [
        *on("lower", -6.2 - 9j, share=0.5, jaw=0.5),
        *on("lower", -5.6 - 3j, share=0.85, jaw=0.15),
        *on("lower", -3.2 - 0.3j, 0),
        *skin("lower", LOWER_FACE, lips[1], "jaw"),
    ]
    epiglottis = on("root", -1.5 - 25j, -5.5 - 16j, -7 - 10j, -5.6 - 8.6j, -3.4 - 13.5j, 0.6 - 19j, share=0.4)
    neck = min(rest["root"].real + 24, rest["lower"].real - 42)
    lower_head = [
        [
            *on("jaw", 1.2 - 13j),
            *lower_lip,
            *on("lower", -4 - 41j, -13 - 43.5j, share=0, jaw=1),
            *on("lower", -28 - 45j, share=0, jaw=0.7),
            Knot(complex(neck + 3, rest["lower"].imag - 52), {"jaw": 0.3}),
            *rigid(neck - 70j, neck - 95j),
        ],
        rigid(neck - 1j * FAR, wall + 12 - 1j * FAR),
        [*rigid(wall + 14 - 90j, wall + 14 - 66j), *epiglottis],
        [
            *on("root", 0.6 - 19j, 10 - 20j, share=0.4),
            Knot((rest["root"] + rest["jaw"]) / 2 - 24j, {"root": 0.2, "jaw": 0.6}),
            *on("jaw", -14 - 27j, -10 - 18j, -7.4 - 11.5j, -4 - 8.5j),
        ],
        on("jaw", 0.8 - 9j),
    ]
    mandible = on("jaw", -3 - 12j, -7 - 16j, -10.5 - 25j, -10 - 33j, -4 - 37j, 2 - 34j, 1.6 - 27j, 0 - 17j, -3 - 12j)
    upper_red = [*upper_lip[1:7], *on("upper", 1 + 6.6j, -3 + 5j), upper_lip[1]]
    lower_red = [*lower_lip[1:7], *on("lower", 0.6 - 7j, -3.2 - 5.2j), lower_lip[1]]
    tooth = np.array([-4 + 16j, -5 + 14j, -5.2 + 9j, -4.7 + 5j, -2.4 + 2.6j, -0.5, 0.7 + 1j, 0.9 + 5j, -0.6 + 10j])
    tooth = np.append(tooth, [-2.4 + 14.6j, tooth[0]])
    return [
        ("tongue", MUSCLE, [tongue]),
        ("lower head", SKIN, lower_head),
        ("upper head", SKIN, upper_head),
        ("skull", SKIN, skull),
        ("hard palate", BONE, hard_palate),
        *((f"vertebra {number}", BONE, [stroke]) for number, stroke in enumerate(spine, 1)),
        ("mandible", BONE, [mandible]),
        ("lower lip", LIP, [lower_red]),
        ("upper lip", LIP, [upper_red]),
        ("lower incisor", ENAMEL, [on("jaw", *(0.95 * tooth.real - 1.15j * tooth.imag))]),
        ("upper incisor", ENAMEL, [rigid(*tooth)]),
    ]
