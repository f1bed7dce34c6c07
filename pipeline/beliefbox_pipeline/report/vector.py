"""Turning the bitmaps that Matplotlib embeds in an SVG file into shapes.

Its own vector form spends some 200 bytes on a cell, and this spends about 6.
"""

import base64
import io
import re
from collections import defaultdict
from itertools import groupby

import numpy as np
from matplotlib.image import imread

_IMAGE = re.compile(
    rb'<image xlink:href="data:image/png;base64,([^"]*)"[^>]*( transform="[^"]*")[^>]*>'
)


def without_bitmaps(svg: bytes) -> bytes:
    """For images drawn with `interpolation="none"`, and in few colours."""
    return _IMAGE.sub(_as_paths, svg)


def _as_paths(image: re.Match[bytes]) -> bytes:
    """A path for each colour, with a stroke for each run of cells in a row."""
    cells = np.round(255 * imread(io.BytesIO(base64.b64decode(image[1])))).astype(np.uint8)
    moves: dict[bytes, list[str]] = defaultdict(list)
    pens: dict[bytes, tuple[int, int]] = defaultdict(lambda: (0, 0))
    for y, row in enumerate(cells):
        x = 0
        for colour, run in groupby(row, bytes):
            length, (last_x, last_y) = len(list(run)), pens[colour]
            moves[colour].append(f"m{x - last_x} {y - last_y}h{length}")
            x += length
            pens[colour] = x, y
    paths = "".join(
        f'<path stroke="#{colour[:3].hex()}" stroke-opacity="{colour[3] / 255:.2g}" '
        f'd="M0 .5{"".join(own)}"/>\n'
        for colour, own in moves.items()
        if colour[3]
    )
    return b'<g%s fill="none" shape-rendering="crispEdges">\n%s</g>' % (image[2], paths.encode())
