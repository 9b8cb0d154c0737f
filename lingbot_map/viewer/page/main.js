// Where the page starts. Each tool is a module that listens to the link and looks after its own panel.

import "./align.js";
import "./cloud.js";
import "./overview.js";
import "./paint.js";
import "./route.js";
import "./ruler.js";
import { $, all } from "./dom.js";
import { announce, connect } from "./link.js";

const buttons = all("nav button");

function choose(name) {
  globalThis.document.body.dataset.tool = name;
  for (const button of buttons) button.ariaCurrent = button.dataset.tool === name;
  for (const part of all("[data-for]")) part.hidden = !part.dataset.for.split(" ").includes(name);
  all("aside")[0].scrollTop = 0;
  announce({ kind: "tool", name });
}

for (const button of buttons) button.onclick = () => choose(button.dataset.tool);
$("status").onclick = () => choose("overview");
choose("overview");
connect();
