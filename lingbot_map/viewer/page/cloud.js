// The 3D view. The cloud is fetched only while it is looked at.

import { pointRenderer } from "./cloud_gl.js";
import { $, painter, say } from "./dom.js";
import { gestures } from "./gestures.js";
import { decode, latest, on, wish } from "./link.js";
import { turned } from "./plane.js";

const BYTES_A_SECOND = 80_000; // that a live cloud may take, on average
const FOCUS = 2, POINT_M = 0.08;

const orbit = { azimuth: -2, elevation: 0.75, range: 10, target: [0, 0, 0] };
const redraw = painter($("cloud"), draw);
let renderer, version, heights, isColoured, isBusy = false, wasMoved = false;

async function refresh() {
  if (latest.tool?.name !== "cloud") return;
  renderer ??= pointRenderer($("cloud"));
  $("cloud-absent").textContent = absence();
  const offered = latest.cloudOffer?.version;
  if (!renderer || isBusy || !offered || offered === version) return;
  isBusy = true;
  const answer = await fetch("cloud").catch(() => null);
  const buffer = answer?.ok ? await answer.arrayBuffer().catch(() => null) : null;
  if (buffer) load(decode(buffer), offered);
  setTimeout(() => {
    isBusy = false;
    refresh();
  }, 1000 * Math.max((buffer?.byteLength ?? 0) / BYTES_A_SECOND, 1));
}

function absence() {
  if (!renderer) return "This browser has no WebGL, which the 3D view needs.";
  if (heights) return "";
  return latest.cloudOffer || latest.about?.live ? "Waiting for the cloud…" : "This map comes without a point cloud.";
}

function load(cloud, offered) {
  version = offered;
  if (!cloud.count) return;
  const [xs, ys, zs] = [0, 1, 2].map((axis) => bulkOf(cloud, axis)), isFlat = zs[1] - zs[0] < 0.2;
  heights = isFlat ? [zs[0] - 0.5, zs[1] + 0.5] : zs;
  isColoured = cloud.coloured;
  if (!wasMoved) {
    orbit.target = [(xs[0] + xs[1]) / 2, (ys[0] + ys[1]) / 2, zs[0]];
    orbit.range = 1 + 1.1 * Math.hypot(xs[1] - xs[0], ys[1] - ys[0], zs[1] - zs[0]);
  }
  renderer.load(cloud);
  $("colouring").hidden = !isColoured;
  $("cloud-absent").textContent = "";
  say("cloud-count", `${cloud.count.toLocaleString("en")} points${isFlat ? ", all in one plane" : ""}`);
  redraw();
}

/** Where nearly all points lie along an axis. */
function bulkOf({ points, count }, axis) {
  const sample = Float64Array.from({ length: 2000 }, (_, i) => points[3 * Math.floor(i * count / 2000) + axis]).sort();
  return [sample[20], sample[1979]];
}

function draw(width, height) {
  if (!heights) return;
  const share = $("cut").valueAsNumber, cut = share < 1 ? heights[0] + share * (heights[1] - heights[0]) : 1e9;
  const side = Math.min(width, height), hasColours = Number(isColoured && $("true-colours").checked);
  $("cut-height").value = share < 1 ? `${cut.toFixed(1)} m` : "none";
  renderer.draw({
    ...orbit,
    lens: [FOCUS * side / width, FOCUS * side / height],
    heights: [heights[0], Math.min(heights[1], cut + 0.01)],
    size: POINT_M * FOCUS / 2 * Math.min($("cloud").width, $("cloud").height),
    cut,
    hasColours,
  });
}

function moveTo(changes) {
  Object.assign(orbit, changes);
  wasMoved = true;
  redraw();
}

gestures($("cloud"), {
  drag: (du, dv) =>
    moveTo({
      azimuth: orbit.azimuth - du / 200,
      elevation: Math.min(Math.max(orbit.elevation + dv / 200, -0.2), 1.57),
    }),
  zoom: (factor) => moveTo({ range: Math.min(Math.max(orbit.range / factor, 0.5), 1e4) }),
  pan(du, dv) {
    const perPixel = 2 * orbit.range / FOCUS / Math.min($("cloud").clientWidth, $("cloud").clientHeight);
    const [dx, dy] = turned([-dv * perPixel, -du * perPixel], orbit.azimuth), [x, y, z] = orbit.target;
    moveTo({ target: [x + dx, y + dy, z] });
  },
});
$("cut").oninput = $("true-colours").onchange = redraw;
on("tool", ({ name }) => wish({ cloud: name === "cloud" }));
on("tool cloudOffer about", () => void refresh());
