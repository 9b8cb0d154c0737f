// Measuring along a few taps.

import { $, say } from "./dom.js";
import { distance } from "./gestures.js";
import { dragOf, plane, redraw, tools } from "./map.js";

const COLOUR = "#b45309";

const points = [];
const legs = () => points.slice(1).map((point, i) => distance(points[i], point));

function show() {
  const total = legs().reduce((sum, leg) => sum + leg, 0);
  if (points.length < 2) say("ruler-result", "Tap two points or more. Drag one to move it.");
  else say("ruler-result", `${total.toFixed(2)} m`, "ok");
  $("ruler-clear").disabled = !points.length;
  redraw();
}

tools.ruler = {
  tap(point) {
    points.push(point);
    show();
  },
  grab: (at) => dragOf(points, at, show),
  draw() {
    plane.line(points, COLOUR, 2);
    for (const point of points) plane.disc(point, 5, COLOUR);
    legs().forEach((leg, i) => {
      plane.label([0, 1].map((axis) => (points[i][axis] + points[i + 1][axis]) / 2), `${leg.toFixed(2)} m`, COLOUR);
    });
  },
};

$("ruler-clear").onclick = () => {
  points.length = 0;
  show();
};
show();
