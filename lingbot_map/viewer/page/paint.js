// Touch-ups. The page owns the strokes, so they outlast a reload and a lost connection; the server paints them in.

import { $, chosen, toast } from "./dom.js";
import { distance } from "./gestures.js";
import { latest, on, wish } from "./link.js";
import { plane, redraw, tools } from "./map.js";
import { ask } from "./overview.js";

const COLOURS = { free: "#ffffff", wall: "#1c2430", keepout: "#f3a6ae" };
const MOST_POINTS = 100_000; // as in viewer/wishes.py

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

/** To a tenth of a millimetre, so that the most strokes still fit the tab's storage. */
const placeOf = (at) => plane.toMetres(at).map((metres) => Number(metres.toFixed(4)));

tools.paint = {
  grab(at) {
    if (!latest.layout) return null;
    wet = { ink: chosen("ink"), width: $("brush").valueAsNumber, points: [placeOf(at)] };
    redraw();
    return {
      move(to) {
        if (distance(to, plane.toPixels(wet.points.at(-1))) >= 2) wet.points.push(placeOf(to));
        redraw();
      },
      end() {
        const isFull = [...strokes, wet].reduce((sum, { points }) => sum + points.length, 0) > MOST_POINTS;
        if (isFull) toast("There are too many strokes. Save a copy, and go on with that.", "error");
        else [strokes, undone] = [[...strokes, wet], []];
        wet = null;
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
  if (storageKey) return;
  storageKey = `${folder}/${name}`;
  strokes = JSON.parse(sessionStorage.getItem(storageKey) ?? "[]");
  if (strokes.length) toast("Your earlier touch-ups are painted in. Undo them if this is a new map.", "warning");
  commit();
});
on("reply", ({ copied }) => isSaved ||= copied === strokes.length);
on("leaving", () => isSaved = true); // they are in the tab's storage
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
