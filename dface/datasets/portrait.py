"""An imaginary person's portrait, drawn upright and evenly lit in the LFW-a frame.

Points are (x, y) in pixels from the middle of the eyes, with y pointing down. Tones run from 0 to 255.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from dface.arrays import Array, Floats, Pixels
from dface.recipe import LFW_FRAME

# Where LFW-a puts the middle of the eyes, as (x, y), and how far each eye is from it.
BETWEEN_EYES = (125.5, 113.0)
EYE_OFFSET = 23.0

# OpenCV takes fractions of a pixel as this many low bits of an integer.
_FRACTION_BITS = 4


@dataclass(frozen=True)
class Expression:
    """What a face does in one picture. All are 0 at rest, and stay within -1 and 1."""

    smile: float
    surprise: float
    gaze: float

    @classmethod
    def random(cls, rng: Generator) -> Self:
        return cls(smile=rng.uniform(-0.2, 1), surprise=rng.uniform(-1, 1), gaze=rng.uniform(-1, 1))


class Person:
    """Someone's looks, chosen at random. What never moves is drawn once, and the rest for each portrait.

    Attributes
    ----------
    silhouette : (250, 250)
        255 on the person and 0 on the background, with a soft edge.
    """

    def __init__(self, rng: Generator) -> None:
        self._skin = rng.uniform(135, 205)
        self._hair = rng.uniform(25, 95)
        self._eyes = _Eyes.random(rng)
        self._mouth = _Mouth.random(rng)
        self._head = np.zeros(LFW_FRAME, np.uint8)
        self.silhouette = np.zeros(LFW_FRAME, np.uint8)
        for outline, tone in _head_shapes(rng, self._skin, self._hair):
            _fill(self._head, outline, tone)
            _fill(self.silhouette, outline, 255)
        _draw_nose(self._head, rng, self._skin)
        self._texture = _texture(rng)

    def portrait(self, expression: Expression) -> Floats:
        """The person with that expression, as (250, 250) float32."""
        image = self._head.copy()
        self._eyes.draw(image, expression, self._hair)
        self._mouth.draw(image, expression, self._skin)
        return image * self._texture


@dataclass(frozen=True)
class _Eyes:
    offset: float
    half_width: float
    half_height: float
    slant: float
    iris: float
    brow_height: float
    brow_arch: float
    brow_slant: float
    brow_thickness: float

    @classmethod
    def random(cls, rng: Generator) -> Self:
        return cls(
            offset=EYE_OFFSET + rng.uniform(-1.5, 1.5),
            half_width=rng.uniform(8.5, 12),
            half_height=rng.uniform(4.2, 6.5),
            slant=rng.uniform(-0.12, 0.06),
            iris=rng.uniform(45, 120),
            brow_height=rng.uniform(11, 17),
            brow_arch=rng.uniform(1.5, 4.5),
            brow_slant=rng.uniform(-0.05, 0.2),
            brow_thickness=rng.uniform(2, 5),
        )

    def draw(self, image: Pixels, expression: Expression, hair: float) -> None:
        opening = self.half_height * (1 + 0.15 * expression.surprise)
        brow_y = -self.brow_height - 1.5 * expression.surprise
        for side in (-1, 1):
            x = side * self.offset
            upper_lid = _arc(x, 0, self.half_width, -opening, side * self.slant)
            lower_lid = _arc(x, 0, self.half_width, 0.7 * opening, side * self.slant)
            _fill(image, _between(upper_lid, lower_lid), 235)
            pupil_x, radius = x + 2 * expression.gaze, 0.75 * opening
            _fill(image, _oval(pupil_x, -0.7, radius, radius), self.iris)
            _fill(image, _oval(pupil_x, -0.7, 0.4 * radius, 0.4 * radius), 15)
            _fill(image, _oval(pupil_x - 1.5, -2, 0.4, 0.4), 250)
            _stroke(image, upper_lid, 40, thickness=2)
            edges = (
                _arc(x, brow_y, self.half_width + 3, -rise, side * self.brow_slant)
                for rise in (self.brow_arch, self.brow_arch + self.brow_thickness)
            )
            _fill(image, _between(*edges), hair)


@dataclass(frozen=True)
class _Mouth:
    y: float
    half_width: float
    upper_lip: float
    lower_lip: float

    @classmethod
    def random(cls, rng: Generator) -> Self:
        return cls(
            y=rng.uniform(45, 52),
            half_width=rng.uniform(14, 21),
            upper_lip=rng.uniform(2, 4.5),
            lower_lip=rng.uniform(3, 6.5),
        )

    def draw(self, image: Pixels, expression: Expression, skin: float) -> None:
        def edge(sag: float) -> Floats:
            smile = expression.smile
            return _arc(0, self.y - 3 * smile, self.half_width + 2 * smile, 1.5 + 3.5 * smile + sag)

        gap = max(0, 8 * (expression.smile - 0.5))
        _fill(image, _between(edge(-self.upper_lip), edge(gap + self.lower_lip)), 0.66 * skin)
        _stroke(image, edge(0), 0.3 * skin)
        if gap > 1:
            _fill(image, _between(edge(0), edge(gap)), 230)


def _head_shapes(rng: Generator, skin: float, hair: float) -> Iterator[tuple[Floats, float]]:
    """The outlines and tones of the hair, shoulders, neck, ears and face, from the back to the front."""
    width, chin, crown = rng.uniform(46, 55), rng.uniform(73, 85), rng.uniform(70, 80)
    volume, hair_end = rng.uniform(5, 14), int(rng.choice([0, 0, 15, 60, 95]))
    top = _dome(-10, width + volume, 10 - crown - volume, squareness=2.2)
    yield _between(top, _dome(hair_end, width + volume - 3, 12, squareness=3)), hair
    yield _oval(0, 165, 105, 68), rng.uniform(50, 200)
    yield _between(_dome(60, 0.5 * width, -5), _dome(102, 0.55 * width, 17)), 0.8 * skin
    for side in (-1, 1):
        yield _oval(side * (width + 1), 11, 6.5, 13), 0.88 * skin
    jaw = _dome(0, width, chin, squareness=rng.uniform(1.9, 2.6))
    yield _between(_dome(0, width, 8 - crown), jaw), skin

    # The fringe falls from a parting to both temples.
    scalp = _dome(-8, width + 3, 8 - crown, squareness=2.2)
    parting, hairline = rng.uniform(-0.6, 0.6) * width, rng.uniform(38, 58)
    across = np.linspace(-1, 1, 33)
    x = np.interp(across, [-1, 0, 1], [-width - 1, parting, width + 1])
    y = -8 - (hairline - 8) * (1 - np.abs(across) ** rng.uniform(1.2, 3)) ** 0.6
    yield _between(scalp, np.c_[x, y]), hair


def _draw_nose(image: Pixels, rng: Generator, skin: float) -> None:
    length, half_width = rng.uniform(24, 32), rng.uniform(6.5, 11)
    bridge = [(-4, 3), (-half_width, length - 2), (0, length + 3), (-0.3 * half_width, length - 6)]
    _fill(image, np.array(bridge), 0.87 * skin)
    _stroke(image, _arc(0, length - 1, half_width, rng.uniform(3, 6)), 0.6 * skin)
    for side in (-1, 1):
        _fill(image, _oval(0.55 * side * half_width, length + 0.5, 1.8, 0.9), 0.45 * skin)


def _texture(rng: Generator) -> Floats:
    """A gain for each pixel: a grain with its own coarseness and direction, and freckles."""
    noise = rng.standard_normal(LFW_FRAME, dtype=np.float32)
    grain: Array = cv2.GaussianBlur(noise, (0, 0), sigmaX=rng.uniform(0.9, 2.2), sigmaY=rng.uniform(0.9, 2.2))
    freckles = np.zeros(LFW_FRAME, np.uint8)
    for x, y, radius in rng.uniform((-42, 9, 0.2), (42, 42, 0.9), (rng.integers(25), 3)):
        _fill(freckles, _oval(x, y, radius, radius), 50)
    gain: Floats = 1 + 0.04 * grain / grain.std() - freckles / np.float32(255)
    return gain


def _arc(x: float, y: float, half_width: float, sag: float, slope: float = 0) -> Floats:
    """A parabola from left to right, whose middle hangs `sag` below the line between its ends."""
    across = np.linspace(-1, 1, 13)
    return np.column_stack([x + half_width * across, y + sag * (1 - across**2) + slope * half_width * across])


def _dome(y: float, half_width: float, depth: float, squareness: float = 2) -> Floats:
    """Half a superellipse from left to right: below `y` for a positive depth, and above for a negative."""
    across = -np.cos(np.linspace(0, np.pi, 41))
    bulge = (1 - np.abs(across) ** squareness) ** (1 / squareness)
    return np.column_stack([half_width * across, y + depth * bulge])


def _oval(x: float, y: float, half_width: float, half_height: float) -> Floats:
    angle = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    return np.column_stack([x + half_width * np.cos(angle), y + half_height * np.sin(angle)])


def _between(upper: Floats, lower: Floats) -> Floats:
    return np.concatenate([upper, lower[::-1]])


def _fill(image: Pixels, outline: Floats, tone: float) -> None:
    cv2.fillPoly(image, [_fixed_point(outline)], (tone,), cv2.LINE_AA, _FRACTION_BITS)


def _stroke(image: Pixels, curve: Floats, tone: float, thickness: int = 1) -> None:
    cv2.polylines(image, [_fixed_point(curve)], False, (tone,), thickness, cv2.LINE_AA, _FRACTION_BITS)


def _fixed_point(points: Floats) -> Array:
    scaled: Floats = (points + BETWEEN_EYES) * 2**_FRACTION_BITS
    return np.rint(scaled).astype(np.int32)
