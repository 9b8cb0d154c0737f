// The map's canvas: the grid, the drive, and whatever the tools add.

import { $, painter } from "./dom.js";
import { distance, gestures } from "./gestures.js";
import { latest, on } from "./link.js";
import { Plane, rowsOf, turned } from "./plane.js";
import { drawTiles, gridCorners, watchTiles } from "./tiles.js";

const UNKNOWN = "#d5dae1", PATH = "#0d9488", LOOP = "#c026d3", SWEEP = "#f97316";
const REACH_PX = 22; // of a finger, round a marker

export const plane = new Plane($("map"));
export const redraw = painter($("map"), draw);
/** By name: { draw(), tap(metres), grab(pixels) }, each optional. All draw; only the one in use gets input. */
export const tools = {};
let lead = "map"; // what the view keeps in sight: "map", "robot", or nothing once it has been moved

function draw(...size) {
  plane.size = size;
  if (lead === "map" && latest.layout) plane.fit(gridCorners());
  if (lead === "robot" && latest.robot) plane.centre = latest.robot.pose.slice(0, 2);
  plane.clear(UNKNOWN);
  $("map").ariaBusy = !(latest.layout && drawTiles(plane));
  $("waiting").hidden = Boolean(latest.layout || latest.robot);
  $("follow").ariaPressed = lead === "robot";
  drawDrive();
  for (const tool of Object.values(tools)) tool.draw?.();
  showScale();
}

function drawDrive() {
  const isAside = latest.tool.name !== "overview", ends = isAside ? [] : rowsOf(latest.loops);
  plane.pen.globalAlpha = isAside ? 0.35 : 1;
  const size = ends.length > 100 ? 1.5 : 3.5; // hundreds of closures must not bury the map
  for (let i = 0; i < ends.length; i += 2) {
    plane.line(ends.slice(i, i + 2), LOOP, size / 2);
    plane.disc(ends[i + 1], size, LOOP, "transparent");
  }
  plane.line(rowsOf(latest.path), PATH, size / 2);
  plane.dots(rowsOf(latest.robot), SWEEP);
  plane.pen.globalAlpha = 1;
  if (!latest.robot) return;
  const [x, y, , yaw] = latest.robot.pose, radius = Math.max(latest.about.robot.radius, 10 / plane.scale);
  const arrow = [[-0.25, 0.45], [0.45, 0], [-0.25, -0.45]].map((corner) => turned(corner, yaw));
  plane.disc([x, y], radius * plane.scale, PATH);
  plane.line(arrow.map(([dx, dy]) => [x + dx * radius, y + dy * radius]), "white", 2.5);
}

function showScale() {
  const most = 130 / plane.scale, decade = 10 ** Math.floor(Math.log10(most));
  const metres = decade * [5, 2, 1].find((factor) => factor === 1 || factor * decade <= most);
  $("scale").firstElementChild.textContent = `${Number(metres.toPrecision(1))} m`;
  $("scale").lastElementChild.style.width = `${metres * plane.scale}px`;
}

/** For a tool's `grab`: lets the user drag one of these points. */
export function dragOf(points, at, moved, end) {
  const index = points.findLastIndex((point) => distance(plane.toPixels(point), at) < REACH_PX);
  if (index < 0) return null;
  const move = (to) => {
    points[index] = plane.toMetres(to);
    moved();
  };
  return { move, end, cancel: end };
}

function pan(du, dv) {
  plane.pan(du, dv);
  leadBy(null);
}

function zoom(factor, at) {
  plane.zoom(factor, at);
  leadBy(lead === "robot" ? lead : null);
}

function leadBy(what) {
  lead = what;
  redraw();
}

gestures($("map"), {
  pan,
  zoom,
  grab: (at) => tools[latest.tool.name]?.grab?.(at),
  tap: (at) => tools[latest.tool.name]?.tap?.(plane.toMetres(at)),
  hover(at) {
    const [x, y] = plane.toMetres(at);
    $("coordinates").value = `x ${x.toFixed(2)}  y ${y.toFixed(2)} m`;
  },
});
$("map").onkeydown = ({ key }) => {
  const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[key];
  if (step) pan(...step);
};
$("zoom-in").onclick = () => zoom(2);
$("zoom-out").onclick = () => zoom(0.5);
$("fit").onclick = () => leadBy("map");
$("follow").onclick = () => leadBy(lead === "robot" ? null : "robot");
on("about", ({ live }) => $("follow").hidden = !live);
on("path loops robot tool", redraw);
watchTiles(redraw);
