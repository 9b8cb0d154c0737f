// The header and the first panel: health, figures, saving and downloads.

import { $, download, element, toast } from "./dom.js";
import { latest, on, send } from "./link.js";

/** Have the server do something, or say that it cannot be reached. */
export function ask(message) {
  if (!send(message)) toast("There is no connection, so nothing was done. Try again once it is back.", "error");
}

/** A level and a few words. */
function status() {
  if (latest.link?.isRefused) return ["error", "Open the new link"];
  if (!latest.link?.isUp) return ["error", "Reconnecting…"];
  const kind = latest.about?.live ? "Live" : "Saved map";
  const levels = latest.health?.notices.map(({ level }) => level).filter((level) => level !== "ok") ?? [];
  if (!levels.length) return ["ok", kind];
  const [worst, word] = levels.includes("error") ? ["error", "problem"] : ["warning", "warning"];
  return [worst, `${kind} · ${levels.length} ${word}${levels.length > 1 ? "s" : ""}`];
}

function showStatus() {
  const [className, textContent] = status();
  Object.assign($("status"), { className, textContent });
}

function showFigures() {
  const figures = { ...latest.health?.figures };
  if (latest.layout) {
    const { lattice: { cell }, bounds: [left, bottom, right, top] } = latest.layout;
    figures.Size = `${((right - left) * cell).toFixed(1)} × ${((top - bottom) * cell).toFixed(1)} m`;
    figures.Cell = `${cell} m`;
  }
  const rows = Object.entries(figures).flatMap(([name, value]) => [element("dt", name), element("dd", value)]);
  $("figures").replaceChildren(...rows);
}

on("link about health", showStatus);
on("health layout", showFigures);
on("health", ({ notices }) => {
  $("notices").replaceChildren(...notices.map(({ level, text }) => element("li", text, `notice ${level}`)));
});
on("about", ({ name, live, files }) => {
  $("name").textContent = name;
  globalThis.document.title = `${name} · lingbot-map`;
  $("save").hidden = !live;
  $("files").replaceChildren(...files.map((file) => Object.assign(element("a", file), { href: `files/${file}` })));
});
on("reply", ({ level, text }) => toast(text, level));
on("zip", ({ body }) => download("map.zip", body));
$("save").onclick = () => {
  toast("Saving…");
  ask({ do: "save" });
};
$("download").onclick = () => ask({ do: "zip" });
