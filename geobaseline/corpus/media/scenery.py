"""Drawing the landscape of a generated clip: sky, hills, a town or forest, a road and a sign."""

import colorsys
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

type Colour = tuple[int, ...]

# The RGB colours of the zenith, the horizon and the sun.
SKY_PALETTES = (
    ((74, 144, 217), (205, 231, 245), (255, 250, 224)),
    ((62, 98, 168), (255, 205, 160), (255, 240, 200)),
    ((88, 86, 160), (250, 176, 140), (255, 226, 170)),
    ((96, 172, 204), (246, 240, 208), (255, 253, 235)),
    ((120, 150, 186), (228, 233, 236), (252, 252, 246)),
    ((44, 120, 190), (176, 226, 232), (255, 252, 220)),
)
SIGN_COLOURS = ((14, 104, 62), (20, 78, 158), (112, 66, 40))
WHITE = (255, 255, 255)
OVERSAMPLING = 2  # Pillow does not antialias shapes, so they are drawn larger and downscaled.


@cache
def load_font(size: int) -> ImageFont.FreeTypeFont:
    """Load matplotlib's DejaVu at `size` pixels. Pillow's default font lacks most accents."""
    return ImageFont.truetype(
        Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans-Bold.ttf"), size
    )


def draw_scenery(
    size: tuple[int, int], sign: str, location_rng: Generator, clip_rng: Generator
) -> Image.Image:
    """Draw a landscape of `size` (width, height) pixels, with `sign` on a road sign unless empty.

    `location_rng` selects the colours and terrain, and `clip_rng` the positions of objects.
    """
    zenith, horizon, sun = SKY_PALETTES[location_rng.integers(len(SKY_PALETTES))]
    land = tuple(
        round(255 * c) for c in colorsys.hsv_to_rgb(location_rng.uniform(0.1, 0.45), 0.55, 0.46)
    )
    relief, is_town = location_rng.uniform(0.03, 0.11), location_rng.random() < 0.55
    sign_colour = SIGN_COLOURS[location_rng.integers(len(SIGN_COLOURS))]

    width, height = size[0] * OVERSAMPLING, size[1] * OVERSAMPLING
    sky = np.array(
        [_blend_colours(zenith, horizon, min(1, 1.7 * y / height)) for y in range(height)]
    )
    image = Image.fromarray(sky.astype(np.uint8)[:, None]).resize(
        (width, height), Image.Resampling.NEAREST
    )
    canvas = _Canvas(image, clip_rng)
    canvas.draw_sun_and_clouds(sun)
    haze = _blend_colours(zenith, horizon, 0.7)
    canvas.draw_hills(0.50, relief, _blend_colours(haze, land, 0.25))
    canvas.draw_hills(0.62, relief * 0.6, _blend_colours(haze, land, 0.5))
    if is_town:
        canvas.draw_skyline(0.78, _blend_colours(haze, (40, 48, 72), 0.6), sun)
    canvas.draw_hills(0.77, 0.012, land)
    canvas.draw_trees(0.82, 7 if is_town else 24, _blend_colours(land, (8, 40, 30), 0.5))
    canvas.draw_road(0.86)
    if sign:
        canvas.draw_sign(sign, 0.85, sign_colour)
    return image.reduce(OVERSAMPLING)


def _blend_colours(start: Colour, end: Colour, fraction: float) -> Colour:
    return tuple(round(a + (b - a) * fraction) for a, b in zip(start, end, strict=True))


class _Canvas:
    """A drawing surface. Coordinates are in units of the image height, from the top left corner."""

    def __init__(self, image: Image.Image, clip_rng: Generator) -> None:
        self.draw = ImageDraw.Draw(image, "RGBA")
        self.pixels_per_unit = image.height
        self.width = image.width / image.height
        self.clip_rng = clip_rng

    def _convert_to_pixels(self, *lengths: float) -> list[float]:
        return [length * self.pixels_per_unit for length in lengths]

    def _draw_rectangle(
        self, x: float, y: float, width: float, height: float, colour: Colour
    ) -> None:
        self.draw.rectangle(self._convert_to_pixels(x, y, x + width, y + height), colour)

    def _draw_ellipse(
        self, x: float, y: float, radius_x: float, radius_y: float, colour: Colour
    ) -> None:
        self.draw.ellipse(
            self._convert_to_pixels(x - radius_x, y - radius_y, x + radius_x, y + radius_y), colour
        )

    def draw_sun_and_clouds(self, sun: Colour) -> None:
        x, y = self.clip_rng.uniform(0.2, 0.8) * self.width, self.clip_rng.uniform(0.14, 0.3)
        for radius, opacity in ((0.13, 22), (0.1, 30), (0.075, 50), (0.055, 255)):
            self._draw_ellipse(x, y, radius, radius, (*sun, opacity))
        for x, y, size in self.clip_rng.uniform((0, 0.08, 0.5), (self.width, 0.3, 1), (4, 3)):
            for offset_x, radius_x, radius_y in (
                (0, 0.15, 0.018),
                (-0.04, 0.06, 0.03),
                (0.03, 0.06, 0.04),
            ):
                centre = x + offset_x * size, y - radius_y * size
                self._draw_ellipse(
                    *centre, radius_x * size, radius_y * size, _blend_colours(sun, WHITE, 0.6)
                )

    def draw_hills(self, level: float, relief: float, colour: Colour) -> None:
        xs = np.linspace(0, self.width, 120)
        waves = (np.sin(xs * 2.6 * k + self.clip_rng.uniform(0, 7)) / k for k in (1, 2.1, 4.3, 9))
        ridge = np.column_stack([xs, level + relief * sum(waves)]).ravel().tolist()
        self.draw.polygon(self._convert_to_pixels(*ridge, self.width, 1, 0, 1), colour)

    def draw_skyline(self, ground: float, wall: Colour, light: Colour) -> None:
        x = 0.0
        while x < self.width:
            columns, floors = self.clip_rng.integers((2, 3), (5, 10)).tolist()
            width, height = 0.026 * columns + 0.014, 0.034 * floors + 0.02
            shade = _blend_colours(wall, WHITE, self.clip_rng.uniform(0, 0.22))
            self._draw_rectangle(x, ground - height, width, height + 0.05, shade)
            for column, floor in np.argwhere(
                self.clip_rng.random((columns, floors)) < 0.6
            ).tolist():
                corner = x + 0.014 + 0.026 * column, ground - height + 0.016 + 0.034 * floor
                self._draw_rectangle(*corner, 0.012, 0.016, (*light, 170))
            x += width + self.clip_rng.uniform(0, 0.04)

    def draw_trees(self, ground: float, count: int, leaves: Colour) -> None:
        for x, height in self.clip_rng.uniform((0, 0.09), (self.width, 0.2), (count, 2)):
            self._draw_rectangle(x - 0.005, ground - height / 2, 0.01, height / 2, (62, 46, 36))
            shade = _blend_colours(leaves, (190, 210, 120), self.clip_rng.uniform(0, 0.25))
            self._draw_ellipse(x, ground - 0.62 * height, 0.26 * height, 0.42 * height, shade)

    def draw_road(self, top: float) -> None:
        self._draw_rectangle(0, top, self.width, 1 - top, (66, 70, 78))
        self._draw_rectangle(0, top, self.width, 0.008, (196, 196, 188))
        for x in np.arange(0, self.width, 0.24).tolist():
            self._draw_rectangle(x, (1 + top) / 2, 0.12, 0.008, (236, 232, 214))

    def draw_sign(self, text: str, ground: float, colour: Colour) -> None:
        size = min(0.075, 0.9 * 100 / max(1, load_font(100).getlength(text)))
        font = load_font(max(1, round(size * self.pixels_per_unit)))
        half_width = font.getlength(text) / self.pixels_per_unit / 2 + 0.05
        x, y = self.width / 2 + self.clip_rng.uniform(-0.08, 0.08), ground - 0.22
        for post in (x - 0.6 * half_width, x + 0.6 * half_width):
            self._draw_rectangle(post - 0.007, y, 0.014, ground - y, (150, 154, 160))
        radius, border = self._convert_to_pixels(0.02, 0.007)
        board = self._convert_to_pixels(x - half_width, y - 0.075, x + half_width, y + 0.075)
        self.draw.rounded_rectangle(board, radius, colour, WHITE, round(border))
        self.draw.text(
            (x * self.pixels_per_unit, y * self.pixels_per_unit), text, WHITE, font, anchor="mm"
        )
