// Touch-ups. The page owns the strokes, so they outlast a reload and a lost connection; the server paints them in.

import { $, chosen } from "./dom.js";
import { distance } from "./gestures.js";
import { latest, on, wish } from "./link.js";
import { plane, redraw, tools } from "./map.js";
import { ask } from "./overview.js";

const COLOURS = { free: "#ffffff", wall: "#1c2430", keepout: "#f3a6ae" };

let strokes = [], undone = [], wet = null, storageKey = "", isSaved = true;

function show() {
  $("undo").disabled = !strokes.length;
  $("redo").disabled = !undone.length;
  $("brush-width").value = `${$("brush").valueAsNumber.toFixed(2)} m`;
  redraw();
}

function commit() {
  isSaved = !strokes.length;
  wish({ strokes });
  show();
  sessionStorage.setItem(storageKey, JSON.stringify(strokes));
}

function move(from, to) {
  if (!from.length) return;
  to.push(from.pop());
  commit();
}

tools.paint = {
  grab(at) {
    if (!latest.layout) return null;
    wet = { ink: chosen("ink"), width: $("brush").valueAsNumber, points: [plane.toMetres(at)] };
    redraw();
    return {
      move(to) {
        if (distance(to, plane.toPixels(wet.points.at(-1))) >= 2) wet.points.push(plane.toMetres(to));
        redraw();
      },
      end() {
        [strokes, undone, wet] = [[...strokes, wet], [], null];
        commit();
      },
      cancel() {
        wet = null;
        redraw();
      },
    };
  },
  draw() {
    const notInTiles = [...strokes.slice(latest.shown?.strokes ?? 0), ...wet ? [wet] : []];
    for (const { ink, width, points } of notInTiles) plane.line(points, COLOURS[ink], width * plane.scale);
  },
};

on("about", ({ folder, name }) => {
  if (storageKey === `${folder}/${name}`) return;
  storageKey = `${folder}/${name}`;
  [strokes, undone] = [JSON.parse(sessionStorage.getItem(storageKey) ?? "[]"), []];
  commit();
});
on("reply", ({ copied }) => isSaved ||= copied === strokes.length);
$("undo").onclick = () => move(strokes, undone);
$("redo").onclick = () => move(undone, strokes);
$("brush").oninput = show;
$("save-copy").onclick = () => ask({ do: "copy" });
addEventListener("keydown", ({ key, ctrlKey, metaKey, shiftKey }) => {
  if (latest.tool.name === "paint" && (ctrlKey || metaKey) && key.toLowerCase() === "z") {
    $(shiftKey ? "redo" : "undo").click();
  }
});
addEventListener("beforeunload", (event) => isSaved || event.preventDefault());
show();
