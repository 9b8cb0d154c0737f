// Routes between two taps, and a path from a file to compare them with.

import { $, download, say, toast } from "./dom.js";
import { latest, on, wish } from "./link.js";
import { dragOf, plane, redraw, tools } from "./map.js";
import { ask } from "./overview.js";
import { extent, rowsOf } from "./plane.js";
import { gridCorners } from "./tiles.js";

const ROUTE = "#2563eb", OVERLAY = "#7c3aed", TROUBLE = "#dc2626";
const ENDS = [["Start", "#15803d"], ["Goal", "#1c2430"]];
const LARGEST_FILE_MB = 32;

let ends = [], radius = null, overlay = [];

function plan(points = ends) {
  ends = points;
  wish({ start: ends[0] ?? null, goal: ends[1] ?? null, radius });
  show();
}

/** The server's answer, unless it is to an earlier question. */
function answer() {
  const [start, goal, used] = latest.route?.asked ?? [];
  const isCurrent = JSON.stringify([start, goal]) === JSON.stringify([ends[0], ends[1]]);
  return start && isCurrent && used === (radius ?? latest.about.robot.radius) ? latest.route : null;
}

function isOnMap(point) {
  if (!latest.layout) return true;
  const { low, high } = extent(gridCorners());
  return [0, 1].every((i) => low[i] <= point[i] && point[i] <= high[i]);
}

function show() {
  const route = answer();
  if (!ends.length) say("route-result", "Tap the map where the robot starts, then where it should go.");
  else if (!route) say("route-result", "Planning…");
  else if (route.reason) say("route-result", route.reason, "error");
  else if (route.points) {
    const text = `The robot can get there. The route is ${route.length.toFixed(2)} m long. ${route.caveat}`;
    say("route-result", text, route.caveat ? "warning" : "ok");
  } else say("route-result", `The robot can reach ${route.area.toFixed(0)} m² from here. Now tap the goal.`);
  $("route-download").disabled = !route?.points;
  $("route-clear").disabled = !ends.length;
  $("overlay-clear").hidden = !overlay.length;
  redraw();
}

tools.route = {
  tap(point) {
    const { reason, at } = answer() ?? {}, isGoalAtFault = at && String(at) === String(ends[1]);
    plan((ends.length === 1 && !reason) || isGoalAtFault ? [ends[0], point] : [point]);
  },
  grab: (at) => dragOf(ends, at, redraw, () => plan()),
  draw() {
    const route = answer();
    plane.line(overlay, OVERLAY, 2.5, [7, 6]);
    plane.line(rowsOf(route), "white", 7);
    plane.line(rowsOf(route), ROUTE, 4);
    ends.forEach((point, i) => {
      plane.disc(point, 8, ENDS[i][1]);
      if (String(point) !== String(route?.at)) plane.label(point, ...ENDS[i]);
    });
    if (!route?.at) return;
    plane.disc(route.at, 14, `${TROUBLE}33`, TROUBLE);
    plane.label(route.at, "No way here", TROUBLE);
  },
};

on("route", show);
on("about", ({ robot }) => $("radius").value = radius ?? robot.radius);
on("robot", () => $("route-from-robot").hidden = false);
on("overlay", (message) => {
  overlay = rowsOf(message);
  if (overlay.some(isOnMap)) toast(`The path has ${message.count} points, and is dashed.`);
  else toast("The path lies outside this map. Give it in metres, in the map's frame.", "warning");
  show();
});
$("radius").onchange = ({ target }) => {
  if (!target.reportValidity()) return;
  radius = target.valueAsNumber;
  plan();
};
$("route-from-robot").hidden = true;
$("route-from-robot").onclick = () => latest.robot && plan([latest.robot.pose.slice(0, 2), ...ends.slice(1)]);
$("route-clear").onclick = () => plan([]);
$("route-download").onclick = () => {
  download("route.csv", `x,y\n${rowsOf(answer()).map(([x, y]) => `${x.toFixed(3)},${y.toFixed(3)}\n`).join("")}`);
};
$("overlay").onclick = () => $("overlay-file").click();
$("overlay-clear").onclick = () => {
  overlay = [];
  show();
};
$("overlay-file").onchange = ({ target }) => {
  const [file] = target.files;
  if (file?.size > LARGEST_FILE_MB * 2 ** 20) toast(`The file is over ${LARGEST_FILE_MB} MB. Thin it first.`, "error");
  else if (file) ask(file);
  target.value = "";
};
show();
