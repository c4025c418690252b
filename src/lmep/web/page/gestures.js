// What the mouse, the touchpad and a finger do on an image.

const clamp = (value, most) => Math.min(most, Math.max(0, Math.round(value)));

// Each drag starts with (pane, the first event) and gives what to do on every move and at the end.
const DRAGS = {
  pan({ viewport }, last) {
    const move = (event) => {
      viewport.pan(event.clientX - last.clientX, event.clientY - last.clientY);
      last = event;
    };
    return { move };
  },

  // Right widens the window and down raises its level, by steps in proportion to the width.
  window(pane, first) {
    const [low, high] = pane.viewport.window;
    const span = high - low || 1;
    const move = (event) => {
      const width = span * Math.exp((event.clientX - first.clientX) / 250);
      const level = (low + high) / 2 + (span * (event.clientY - first.clientY)) / 400;
      pane.onWindow([level - width / 2, level + width / 2]);
    };
    return { move };
  },

  box(pane, first) {
    const { viewport } = pane;
    const { width, height } = viewport.frame.raster;
    const corner = (event) => viewport.under(event).map((value, axis) => clamp(value, axis ? height : width));
    const [x, y] = corner(first);
    const boxTo = (event) => {
      const [u, v] = corner(event);
      const dragged = Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) > 4;
      return dragged && u !== x && v !== y
        ? [Math.min(x, u), Math.min(y, v), Math.abs(u - x), Math.abs(v - y)]
        : null;
    };
    return { move: (event) => viewport.set({ box: boxTo(event) }), end: (event) => pane.onBox(boxTo(event)) };
  },
};

function dragFor(pane, event) {
  if (event.button === 2) return DRAGS.window;
  if (event.button === 1 || event.shiftKey) return DRAGS.pan;
  return DRAGS[pane.tool];
}

export function addGestures(pane) {
  const { viewport } = pane;
  const { canvas } = viewport;
  let drag = null;
  let wheel = 0;

  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.ondblclick = () => viewport.fit();
  canvas.onpointerdown = (event) => {
    if (!viewport.frame || event.button > 2) return;
    canvas.setPointerCapture(event.pointerId);
    drag = dragFor(pane, event)(pane, event);
  };
  canvas.onpointermove = (event) => {
    if (!viewport.frame) return;
    drag?.move(event);
    pane.point(viewport.under(event));
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    drag?.end?.(event);
    drag = null;
  };
  canvas.onpointerleave = () => pane.point(null);

  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      if (!viewport.frame) return;
      const turn = Math.max(-40, Math.min(40, event.deltaY)); // a notch of any mouse; a touchpad sends less
      if (event.ctrlKey || event.metaKey || pane.series.length < 2)
        return viewport.magnify(Math.exp(-turn / 160), event);
      wheel = (wheel * turn > 0 ? wheel : 0) + turn;
      if (Math.abs(wheel) < 40) return;
      pane.step(Math.sign(wheel));
      wheel = 0;
    },
    { passive: false },
  );
}
