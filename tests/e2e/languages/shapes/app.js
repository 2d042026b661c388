export function nextId(id) {
  return BigInt(id) + 1n;
}

// This engine has no environment.
export function variable() {}

export const geometry = {
  area({ tag, val }) {
    if (tag === "circle") return Math.PI * val ** 2;
    if (tag === "rectangle") return val[0] * val[1];
    throw "A dot has no area.";
  },
  moveRight: (point, distance) => ({ x: point.x + (distance ?? 1), y: point.y }),
  describePen(unit, style, widths) {
    const flags = Object.keys(style).filter((flag) => style[flag]);
    return `${unit} ${flags.join("+")} ${widths.reduce((sum, width) => sum + width, 0)}`;
  },
  Canvas: class {
    shapes = [];
  },
};
