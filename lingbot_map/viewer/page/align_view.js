// One of the three views of the robot, with the sweeps round it and the LiDAR to drag.

import { painter } from "./dom.js";
import { distance, gestures } from "./gestures.js";
import { latest } from "./link.js";
import { Plane, turned } from "./plane.js";
import { DEGREE } from "./pose.js";

const SENSOR = "#2563eb", BODY = "#1c2430", GUIDE = "#e6eaf0";
const HANDLE_PX = 56, REACH_PX = 22, BODY_HEIGHT_M = 0.3, SLICE_M = 1.2;

/**
 * `across` and `up` name the axes that run to the right and upwards, with `sign` -1 if the first runs to the left.
 * `angle` is the one that turns in this view, with `sense` 1 if anticlockwise. `trial` is { mount, sweeps, isFlat }.
 */
export function alignView(canvas, { across, sign, up, angle, sense, span }, trial, change) {
  const plane = new Plane(canvas), [a, b] = [across, up].map((axis) => "xyz".indexOf(axis));
  const flat = (point) => [sign * point[a], point[b]];
  const sensor = () => [sign * trial.mount[across], trial.mount[up]];
  const handle = () =>
    turned([HANDLE_PX / plane.scale, 0], sense * trial.mount[angle] * DEGREE).map((step, i) => sensor()[i] + step);
  let wasMoved = false;

  const redraw = painter(canvas, (...size) => {
    plane.size = size;
    if (!wasMoved) plane.fit(span);
    plane.clear("white");
    if (!trial.mount) return;
    drawGuides();
    trial.sweeps.forEach((sweep, i) =>
      plane.dots((trial.isFlat ? sweep : sweep.filter(isInSlice)).map(flat), `hsl(${25 + 41 * i} 80% 46%)`)
    );
    plane.line([sensor(), handle()], SENSOR, 2);
    plane.disc(handle(), 6, "white", SENSOR);
    plane.disc(sensor(), 8, SENSOR);
    plane.line(outline(), BODY, 2); // last, as on a phone it is no larger than that dot
    if (up === "y") plane.line([[0, 0], [latest.about.robot.radius, 0]], BODY, 2);
  });

  /** From above, floor and ceiling would hide the walls. From the side, far walls would hide all else. */
  function isInSlice(point) {
    const { z } = trial.mount, floor = z > 0.15 ? 0.1 : -Infinity;
    return up === "z"
      ? Math.abs(point[1 - a]) < SLICE_M
      : Math.max(z - 0.4, floor) < point[2] && point[2] < z + SLICE_M;
  }

  /** A line every metre, and the floor. */
  function drawGuides() {
    for (let at = -20; at <= 20; at++) {
      plane.line([[at, -20], [at, 20]], GUIDE, 1);
      plane.line([[-20, at], [20, at]], GUIDE, 1);
    }
    if (up === "z") plane.line([[-20, 0], [20, 0]], BODY, 1);
  }

  function outline() {
    const { radius, box } = latest.about.robot;
    if (!box.length && up === "y") return Array.from({ length: 49 }, (_, i) => turned([radius, 0], i * Math.PI / 24));
    const corners = box.length ? box : [-radius, -radius, 0, radius, radius, BODY_HEIGHT_M];
    const [[left, bottom], [right, top]] = [corners.slice(0, 3), corners.slice(3)].map(flat);
    return [[left, bottom], [right, bottom], [right, top], [left, top], [left, bottom]];
  }

  function grab(at) {
    const isNear = (point) => distance(plane.toPixels(point), at) < REACH_PX;
    if (trial.mount && isNear(sensor())) {
      const offset = plane.toMetres(at).map((metres, i) => sensor()[i] - metres);
      return {
        move(to) {
          const [right, high] = plane.toMetres(to).map((metres, i) => metres + offset[i]);
          change({ [across]: sign * right, [up]: high });
        },
      };
    }
    if (!trial.mount || !isNear(handle())) return null;
    return {
      move(to) {
        const [right, high] = plane.toMetres(to).map((metres, i) => metres - sensor()[i]);
        change({ [angle]: sense * Math.atan2(high, right) / DEGREE });
      },
    };
  }

  const moving = (method) => (...values) => {
    plane[method](...values);
    wasMoved = true;
    redraw();
  };
  gestures(canvas, { grab, pan: moving("pan"), zoom: moving("zoom") });
  return redraw;
}
