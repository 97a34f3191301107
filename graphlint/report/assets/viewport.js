"use strict";

const MARGIN = 24;
const MAX_SCALE = 3;
const MIN_READABLE_SCALE = 0.7;
const ZOOM_FACTOR = 1.3;
const PAN_DISTANCE = 80;

// Zooms and pans a drawing. The drawing's point p appears at p * scale + (x, y) in the canvas.
class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  #pointers = new Map();

  constructor(canvas) {
    this.canvas = canvas;
    this.content = canvas.querySelector(".viewport");
    this.bounds = this.content.getBBox();
    canvas.querySelector(".zoom-in").onclick = () => this.zoomBy(ZOOM_FACTOR);
    canvas.querySelector(".zoom-out").onclick = () => this.zoomBy(1 / ZOOM_FACTOR);
    canvas.querySelector(".fit").onclick = () => this.fitContent();
    const svg = canvas.querySelector("svg");
    svg.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false });
    svg.onpointerdown = (event) => {
      svg.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.#getPoint(event));
    };
    svg.onpointermove = (event) => this.#handleDrag(event);
    svg.onpointerup = svg.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
  }

  get fitScale() {
    const horizontal = (this.canvas.clientWidth - 2 * MARGIN) / this.bounds.width;
    const vertical = (this.canvas.clientHeight - 2 * MARGIN) / this.bounds.height;
    return Math.min(horizontal, vertical, 1.15);
  }

  panBy(deltaX, deltaY) {
    this.x += deltaX;
    this.y += deltaY;
    this.content.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  // Keeps the canvas point `anchor` fixed.
  zoomBy(factor, anchor = { x: this.canvas.clientWidth / 2, y: this.canvas.clientHeight / 2 }) {
    const scale = Math.min(MAX_SCALE, Math.max(this.fitScale / 2, this.scale * factor));
    const ratio = scale / this.scale;
    this.scale = scale;
    this.panBy((anchor.x - this.x) * (1 - ratio), (anchor.y - this.y) * (1 - ratio));
  }

  fitContent() {
    this.scale = this.fitScale;
    this.#centerBox(this.bounds);
  }

  // Shows the whole drawing if its text is readable at that scale, and otherwise the surroundings of `element`.
  focusElement(element) {
    this.scale = Math.max(this.fitScale, MIN_READABLE_SCALE);
    this.#centerBox(element ? this.#getBox(element) : this.bounds);
  }

  revealElement(element) {
    if (!element) return;
    const box = this.#getBox(element);
    const left = box.x * this.scale + this.x;
    const top = box.y * this.scale + this.y;
    const right = left + box.width * this.scale;
    const bottom = top + box.height * this.scale;
    if (left < 0 || top < 0 || right > this.canvas.clientWidth || bottom > this.canvas.clientHeight) this.#centerBox(box);
  }

  // An edge can be longer than the canvas, so its label or arrowhead stands for it.
  #getBox(element) {
    return (element.querySelector("rect") ?? element.querySelector("polygon")).getBBox();
  }

  // Centres `box` as far as that leaves no empty space beyond the drawing.
  #centerBox(box) {
    const computeOffset = (start, size, canvasSize) => {
      const center = (target) => canvasSize / 2 - (target[start] + target[size] / 2) * this.scale;
      const slack = Math.max(0, (this.bounds[size] * this.scale - canvasSize) / 2 + MARGIN);
      return Math.min(center(this.bounds) + slack, Math.max(center(this.bounds) - slack, center(box)));
    };
    this.x = computeOffset("x", "width", this.canvas.clientWidth);
    this.y = computeOffset("y", "height", this.canvas.clientHeight);
    this.panBy(0, 0);
  }

  #getPoint(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  #handleWheel(event) {
    event.preventDefault();
    // A pinch on a touchpad arrives as small wheel events with ctrlKey set.
    this.zoomBy(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), this.#getPoint(event));
  }

  #handleDrag(event) {
    const previous = this.#pointers.get(event.pointerId);
    if (!previous) return;
    const current = this.#getPoint(event);
    this.#pointers.set(event.pointerId, current);
    const other = [...this.#pointers.values()].find((point) => point !== current);
    if (other) {
      const measureDistance = (point) => Math.max(1, Math.hypot(point.x - other.x, point.y - other.y));
      this.zoomBy(measureDistance(current) / measureDistance(previous), other);
    } else {
      this.panBy(current.x - previous.x, current.y - previous.y);
    }
  }
}
