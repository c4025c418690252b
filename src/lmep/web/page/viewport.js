// One frame on a canvas: zoom, pan, window, box and scale bar.

const MARGIN = 0.96;

export class Viewport {
  frame = null;
  window = [0, 255];
  box = null;
  zoom = 1; // 1 fits the frame
  centre = [0.5, 0.5]; // the share of the frame's width and height that lies in the middle of the canvas
  #scratch = new OffscreenCanvas(1, 1).getContext("2d");
  #image = new ImageData(1, 1);
  #scheduled = false;

  constructor(canvas, onDraw) {
    Object.assign(this, { canvas, onDraw });
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  /** Change any of the fields above, and draw at the next screen refresh. */
  set(changes) {
    Object.assign(this, changes);
    if (!this.#scheduled) requestAnimationFrame(() => this.#draw());
    this.#scheduled = true;
  }

  /** Where the frame lies on the canvas, and how many CSS pixels one of its pixels takes each way. */
  get placement() {
    const { raster, spacing } = this.frame;
    const { clientWidth, clientHeight } = this.canvas;
    const tall = spacing ? spacing[0] / spacing[1] : 1;
    const across =
      this.zoom * MARGIN * Math.min(clientWidth / raster.width, clientHeight / raster.height / tall);
    const down = across * tall;
    const left = clientWidth / 2 - this.centre[0] * raster.width * across;
    const top = clientHeight / 2 - this.centre[1] * raster.height * down;
    return { left, top, across, down };
  }

  /** The place in the frame's pixels under a pointer event. */
  under({ clientX, clientY }) {
    const { left, top, across, down } = this.placement;
    const corner = this.canvas.getBoundingClientRect();
    return [(clientX - corner.x - left) / across, (clientY - corner.y - top) / down];
  }

  fit() {
    this.set({ zoom: 1, centre: [0.5, 0.5] });
  }

  /** Move the frame by so many CSS pixels, but never out of sight. */
  pan(right, lower) {
    const { across, down } = this.placement;
    const { width, height } = this.frame.raster;
    const centre = [this.centre[0] - right / across / width, this.centre[1] - lower / down / height];
    this.set({ centre: centre.map((share) => Math.min(1, Math.max(0, share))) });
  }

  /** Zoom by `factor`, keeping still what lies under `event`, or else the middle. */
  magnify(factor, event = null) {
    const before = event && this.under(event);
    this.set({ zoom: Math.min(64, Math.max(0.25, this.zoom * factor)) });
    if (!event) return;
    const [after, { across, down }] = [this.under(event), this.placement];
    this.pan((after[0] - before[0]) * across, (after[1] - before[1]) * down);
  }

  #draw() {
    this.#scheduled = false;
    const { canvas } = this;
    const size = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    const pen = canvas.getContext("2d", { alpha: false });
    pen.reset();
    if (this.frame && canvas.width && canvas.height) {
      pen.scale(devicePixelRatio, devicePixelRatio);
      this.#drawPixels(pen, this.placement);
      if (this.box) this.#drawBox(pen, this.placement);
      if (this.frame.spacing) this.#drawScale(pen, this.placement.across / this.frame.spacing[1]);
    }
    this.onDraw();
  }

  #drawPixels(pen, { left, top, across, down }) {
    let { raster } = this.frame;
    while (Math.max(across, down) * devicePixelRatio <= 0.5 && Math.min(raster.width, raster.height) > 1) {
      [raster, across, down] = [raster.half, 2 * across, 2 * down];
    }
    const [x, y] = [Math.max(0, Math.floor(-left / across)), Math.max(0, Math.floor(-top / down))];
    const width = Math.min(raster.width, Math.ceil((this.canvas.clientWidth - left) / across)) - x;
    const height = Math.min(raster.height, Math.ceil((this.canvas.clientHeight - top) / down)) - y;
    if (width <= 0 || height <= 0) return;
    if (this.#image.width !== width || this.#image.height !== height) {
      this.#image = new ImageData(width, height);
      Object.assign(this.#scratch.canvas, { width, height });
    }
    raster.paint(this.#image, x, y, this.window);
    this.#scratch.putImageData(this.#image, 0, 0);
    pen.drawImage(this.#scratch.canvas, left + x * across, top + y * down, width * across, height * down);
  }

  #drawBox(pen, { left, top, across, down }) {
    const [x, y, width, height] = this.box;
    const outline = [left + x * across, top + y * down, width * across, height * down].map(Math.round);
    for (const [strokeStyle, lineWidth] of [
      ["#000a", 4],
      [getComputedStyle(this.canvas).color, 2],
    ]) {
      Object.assign(pen, { strokeStyle, lineWidth }).strokeRect(...outline);
    }
  }

  #drawScale(pen, perMillimetre) {
    const room = Math.min(120, this.canvas.clientHeight / 4) / perMillimetre;
    const power = 10 ** Math.floor(Math.log10(room));
    const length = Number(([5, 2, 1].find((step) => step * power <= room) * power).toPrecision(1));
    const [x, middle, span] = [8, this.canvas.clientHeight / 2, length * perMillimetre];
    pen.translate(x, middle);
    pen.rotate(-Math.PI / 2);
    Object.assign(pen, { fillStyle: "#0009" }).fillRect(-span / 2 - 4, -4, span + 8, 22);
    Object.assign(pen, { fillStyle: "#dfe4e9", font: "11px system-ui", textAlign: "center" });
    pen.fillRect(-span / 2, 0, span, 1);
    for (const end of [-span / 2, span / 2 - 1]) pen.fillRect(end, 0, 1, 5);
    pen.fillText(length < 1 ? `${length * 1000} µm` : `${length} mm`, 0, 14);
  }
}
