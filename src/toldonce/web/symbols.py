"""The shape of each kind and the stroke of each link, on the map and the pages. No two differ by colour alone."""

import math
from typing import NamedTuple

from toldonce.model.entry import Kind
from toldonce.model.link import LinkType


class StarShape(NamedTuple):
    """A star with so many points, whose notches lie at `waist` of its radius. Without a waist it is a polygon."""

    points: int
    waist: float | None = None
    turned: bool = False  # by half a point
    radius: float = 1.0

    @property
    def notch(self) -> float:
        return self.waist or math.cos(math.pi / self.points)

    @property
    def outline(self) -> str:
        """The points of an SVG polygon around the origin, within a radius of 10."""
        corners = []
        for step in range(self.points * 2):
            angle = math.pi * (step + self.turned) / self.points
            reach = 10 * self.radius * (self.notch if step % 2 else 1)
            corners.append(f"{reach * math.sin(angle):.1f},{-reach * math.cos(angle):.1f}")
        return " ".join(corners)


class Stroke(NamedTuple):
    forwards: str
    backwards: str
    dash: int = 0  # 0 is a solid line
    head: str = "none"
    tail: str = "none"


SHAPES: dict[Kind, StarShape] = {
    "rule": StarShape(5, 0.48),
    "rejection": StarShape(4, 0.32, turned=True),
    "gotcha": StarShape(3, radius=0.95),
    "decision": StarShape(4, radius=0.88),
    "hypothesis": StarShape(3, turned=True, radius=0.95),
    "task": StarShape(4, turned=True, radius=0.85),
    "observation": StarShape(12, radius=0.62),
    "goal": StarShape(8, 0.55),
    "question": StarShape(5, radius=0.78),
    "document": StarShape(6, turned=True, radius=0.8),
    "chain": StarShape(4, 0.32),
    "lesson": StarShape(6, 0.55),
    "correction": StarShape(3, 0.22),
    "failure": StarShape(3, 0.22, turned=True),
    "episode": StarShape(12, radius=0.32),
    "turn": StarShape(12, 0.7, radius=0.6),
}
STROKES: dict[LinkType, Stroke] = {
    "grew_from": Stroke("grew from", "led to", head="arrow"),
    "part_of": Stroke("part of", "has part"),
    "confirms": Stroke("confirms", "confirmed by", head="circle"),
    "blocks": Stroke("blocks", "blocked by", head="bar"),
    "replaces": Stroke("replaces", "replaced by", dash=7, head="arrow"),
    "disproves": Stroke("disproves", "disproved by", dash=7, head="bar"),
    "contradicts": Stroke("contradicts", "contradicted by", dash=2, head="diamond", tail="diamond"),
}
