from wit_world.exports import geometry


class Canvas(geometry.Canvas):
    def __init__(self):
        self.shapes = []
