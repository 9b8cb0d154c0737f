// A window on a plane, in which y points up, and what can be drawn there.

import { sharpness } from "./dom.js";

const LEAST_SCALE = 0.02, GREATEST_SCALE = 2000;

export class Plane {
  centre = [0, 0];
  scale = 50; // pixels to the metre

  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d", { alpha: false });
    this.size = [1, 1];
  }

  toPixels([x, y]) {
    const { centre, scale, size } = this;
    return [size[0] / 2 + (x - centre[0]) * scale, size[1] / 2 - (y - centre[1]) * scale];
  }

  toMetres([u, v]) {
    const { centre, scale, size } = this;
    return [centre[0] + (u - size[0] / 2) / scale, centre[1] - (v - size[1] / 2) / scale];
  }

  pan(du, dv) {
    this.centre = [this.centre[0] - du / this.scale, this.centre[1] + dv / this.scale];
  }

  zoom(factor, at = this.size.map((side) => side / 2)) {
    const fixed = this.toMetres(at);
    this.scale = Math.min(Math.max(this.scale * factor, LEAST_SCALE), GREATEST_SCALE);
    const [u, v] = this.toPixels(fixed);
    this.pan(at[0] - u, at[1] - v);
  }

  fit(corners) {
    const { low, high } = extent(corners);
    this.centre = [0, 1].map((i) => (low[i] + high[i]) / 2);
    this.scale = 0.94 * Math.min(...[0, 1].map((i) => this.size[i] / (high[i] - low[i])));
  }

  /** Begin a frame. The pen then draws in CSS pixels. */
  clear(colour) {
    this.pen.setTransform(sharpness(), 0, 0, sharpness(), 0, 0);
    Object.assign(this.pen, { fillStyle: colour, lineCap: "round", lineJoin: "round" });
    this.pen.fillRect(0, 0, this.size[0] + 1, this.size[1] + 1);
  }

  line(points, strokeStyle, lineWidth, dashes = []) {
    const pen = Object.assign(this.pen, { strokeStyle, lineWidth });
    pen.setLineDash(dashes);
    pen.beginPath();
    let drawn = [Infinity, 0];
    points.forEach((point, i) => {
      const [u, v] = this.toPixels(point);
      if (Math.abs(u - drawn[0]) + Math.abs(v - drawn[1]) < 2 && i < points.length - 1) return;
      pen.lineTo(...drawn = [u, v]);
    });
    pen.lineTo(drawn[0] + 0.01, drawn[1]); // so that a single point shows
    pen.stroke();
    pen.setLineDash([]);
  }

  dots(points, colour) {
    this.pen.fillStyle = colour;
    for (const point of points) {
      const [u, v] = this.toPixels(point);
      this.pen.fillRect(u - 1, v - 1, 2, 2);
    }
  }

  disc(point, radius, fillStyle, strokeStyle = "white") {
    const pen = Object.assign(this.pen, { fillStyle, strokeStyle, lineWidth: 2 });
    pen.beginPath();
    pen.arc(...this.toPixels(point), radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }

  /** A tag above a point, kept within the window's sides. */
  label(point, text, colour) {
    const pen = Object.assign(this.pen, { font: "600 12px system-ui, sans-serif", textAlign: "center" });
    const [u, v] = this.toPixels(point), half = pen.measureText(text).width / 2 + 7;
    const middle = u < 0 || u > this.size[0] ? u : Math.min(Math.max(u, half), this.size[0] - half);
    pen.fillStyle = colour;
    pen.beginPath();
    pen.roundRect(middle - half, v - 34, 2 * half, 20, 6);
    pen.fill();
    pen.fillStyle = "white";
    pen.fillText(text, middle, v - 20);
  }
}

export function extent(points) {
  const [low, high] = [Math.min, Math.max].map((pick) => [0, 1].map((i) => pick(...points.map((each) => each[i]))));
  return { low, high };
}

export function turned([x, y], angle) {
  return [x * Math.cos(angle) - y * Math.sin(angle), x * Math.sin(angle) + y * Math.cos(angle)];
}

/** A message's points, each as a short array. */
export function rowsOf(message) {
  if (!message?.points) return [];
  const { points, count, low: { length } } = message;
  return message.rows ??= Array.from({ length: count }, (_, i) => points.subarray(i * length, (i + 1) * length));
}
