import math
import os

import wit_world
from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import geometry


class WitWorld(wit_world.WitWorld):
    def next_id(self, id):
        return id + 1

    def variable(self, name):
        return os.environ.get(name)


class Geometry(exports.Geometry):
    def area(self, shape):
        match shape:
            case geometry.Shape_Circle(radius):
                return math.pi * radius**2
            case geometry.Shape_Rectangle((width, height)):
                return width * height
        raise Err("A dot has no area.")

    def move_right(self, point, distance):
        return geometry.Point(point.x + (1 if distance is None else distance), point.y)

    def describe_pen(self, unit, style, widths):
        return f"{unit.name} {'+'.join(flag.name for flag in style)} {sum(widths)}".lower().replace("_", "-")
