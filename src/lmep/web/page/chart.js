// Two vectors as bars laid over each other. What they share is grey; what one has more of is in its colour.

const PAD = 6;

function paint(canvas, first, second) {
  [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map(
    (side) => side * devicePixelRatio,
  );
  const pen = canvas.getContext("2d");
  const all = [0, ...first, ...second];
  const [low, high] = [Math.min, Math.max].map((pick) => all.reduce((a, b) => pick(a, b)));
  const pad = PAD * devicePixelRatio;
  const y = (value) => pad + ((high - value) / (high - low || 1)) * (canvas.height - 2 * pad);
  const step = (canvas.width - 2 * pad) / first.length;
  const width = step > 4 ? step - 1 : step;
  const shared = first.map((a, i) =>
    a * second[i] > 0 ? Math.sign(a) * Math.min(Math.abs(a), Math.abs(second[i])) : 0,
  );
  const zero = shared.map(() => 0);
  for (const [colour, from, to] of [
    ["--shared", zero, shared],
    ["--query", shared, first],
    ["--accent", shared, second],
  ]) {
    pen.fillStyle = getComputedStyle(canvas).getPropertyValue(colour);
    pen.beginPath();
    to.forEach((value, i) => pen.rect(pad + i * step, y(value), width, y(from[i]) - y(value)));
    pen.fill();
  }
}

/** Keep `canvas` drawn, and call `onPoint` with the column under the pointer, or null. Returns what stops that. */
export function chart(canvas, first, second, onPoint) {
  const observer = new ResizeObserver(() => paint(canvas, first, second));
  observer.observe(canvas);
  canvas.onpointermove = ({ offsetX }) => {
    const column = Math.floor(((offsetX - PAD) / (canvas.clientWidth - 2 * PAD)) * first.length);
    onPoint(column in first ? column : null);
  };
  canvas.onpointerleave = () => onPoint(null);
  return () => observer.disconnect();
}
