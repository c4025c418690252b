// An image in its series: the viewport, the slider and the text in the corners.

import { el, setFailure, setStatus } from "./dom.js";
import { addGestures } from "./gestures.js";
import { frameOf, seriesWith } from "./images.js";
import { Viewport } from "./viewport.js";
import { date, dotted, figure, lastPart, lines, patientOf, widthAndLevel } from "./words.js";

const AHEAD = [1, -1, 2, -2];

export class Pane {
  image = "";
  series = [];
  tool = "pan";
  #box = null;
  #pointer = null;
  #position = 0;
  #loading = false;

  /** `handlers` are onStep(image), onWindow([low, high]), onBox(box), onFrame() and windowFor(frame). */
  constructor(node, handlers) {
    Object.assign(this, { node }, handlers);
    this.viewport = new Viewport(el("canvas"), () => this.#annotate());
    this.badge = el("span.badge");
    this.corners = ["who", "what", "where", "how"].map((name) => el(`p.${name}`));
    this.slider = el("input", {
      type: "range",
      min: 0,
      hidden: true,
      "aria-label": "Position in the series",
    });
    this.slider.oninput = () => this.onStep(this.series[this.slider.value]);
    this.status = el("div.status", { role: "status" });
    node.append(this.viewport.canvas, this.badge, ...this.corners, this.slider, this.status);
    addGestures(this);
  }

  get frame() {
    return this.viewport.frame;
  }

  /** Show an image. While one loads, only the latest wish is remembered, so fast scrolling never queues up. */
  async show(image, box) {
    this.image = image;
    this.#box = box;
    if (this.#loading) return;
    this.#loading = true;
    do await this.#load((image = this.image));
    while (image !== this.image);
    this.#loading = false;
  }

  step(by) {
    const from = this.series.indexOf(this.image);
    const to = Math.max(0, Math.min(this.series.length - 1, from + by));
    if (from >= 0 && to !== from) this.onStep(this.series[to]);
  }

  /** Take in slices that were indexed after this series was opened. */
  async refresh() {
    const { image } = this;
    const series = image && (await seriesWith(image).catch(() => null));
    if (!series || image !== this.image || series.length === this.series.length) return;
    this.series = series;
    this.show(image, this.#box);
  }

  rewindow() {
    if (this.frame) this.viewport.set({ window: this.windowFor(this.frame) });
  }

  point(place) {
    this.#pointer = place;
    this.#annotate();
  }

  async #load(image) {
    const known = this.series.includes(image);
    if (!known) setStatus(this.status, image && "loading", "Loading the image");
    let frame = null;
    try {
      if (image)
        [frame, this.series] = await Promise.all([frameOf(image), known ? this.series : seriesWith(image)]);
      setStatus(this.status);
    } catch (error) {
      setFailure(this.status, "This image cannot be shown", error);
    }
    if (!frame && !known) this.series = [];
    if (!known) this.viewport.fit();
    this.viewport.set({ frame, box: this.#box ?? frame?.region });
    this.rewindow();
    const at = this.series.indexOf(image);
    Object.assign(this.slider, { max: this.series.length - 1, hidden: this.series.length < 2 });
    this.slider.value = this.series.indexOf(this.image);
    this.#position = at;
    this.node.dataset.image = frame ? image : "";
    this.onFrame();
    // Neighbours are fetched ahead only once the user scrolls: at first they would delay the hits.
    if (known)
      for (const by of AHEAD) if (this.series[at + by]) frameOf(this.series[at + by]).catch(() => {});
  }

  #annotate() {
    const texts = this.frame ? this.#texts(this.frame) : [];
    this.corners.forEach((corner, number) => {
      if (corner.textContent !== (texts[number] ?? "")) corner.textContent = texts[number];
    });
  }

  #texts(frame) {
    const [windowWidth, level] = widthAndLevel(this.viewport.window);
    const { width, height } = frame.raster;
    const values = this.#pointer && frame.raster.at(...this.#pointer);
    const value = values?.some(Number.isNaN) ? "no data" : values?.map((each) => figure(each)).join(" ");
    const spacing =
      frame.spacing && [...new Set(frame.spacing.map((mm) => figure(mm, 3)))].reverse().join(" × ");
    return [
      lines(patientOf(frame), frame.series_description, lastPart(frame.path)),
      lines(frame.label, dotted(frame.modality, frame.body_part), date(frame.study_date)),
      lines(
        this.series.length > 1 && `Image ${this.#position + 1} / ${this.series.length}`,
        dotted(`${width} × ${height}`, spacing && `${spacing} mm`),
      ),
      lines(
        values && `${this.#pointer.map(Math.floor).join(", ")}: ${value}${frame.hounsfield ? " HU" : ""}`,
        `W ${windowWidth}  L ${level}`,
        `Zoom ${Math.round(100 * this.viewport.placement.across)}%`,
      ),
    ];
  }
}
