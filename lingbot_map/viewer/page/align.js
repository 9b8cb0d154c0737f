// Trying another mount for the LiDAR. See viewer/alignment.py for how the sweeps are laid out.

import { alignView } from "./align_view.js";
import { $, all, chosen, say, toast } from "./dom.js";
import { latest, on, wish } from "./link.js";
import { rowsOf } from "./plane.js";
import { DEGREE, matrixOf, mountOf, transform } from "./pose.js";

const DIGITS = { x: 3, y: 3, z: 3, roll: 2, pitch: 2, yaw: 2 };
const USUAL_BASE = "base_link";
const LEVEL = [[-4, -0.6], [4, 1.8]];
const VIEWS = {
  above: { across: "x", sign: 1, up: "y", angle: "yaw", sense: 1, span: [[-4, -4], [4, 4]] },
  side: { across: "x", sign: 1, up: "z", angle: "pitch", sense: -1, span: LEVEL },
  behind: { across: "y", sign: -1, up: "z", angle: "roll", sense: 1, span: LEVEL },
};
const MOTIONS = {
  turn: { order: "Turn the robot once round on the spot.", name: "turn on the spot", shows: "x, y, roll and pitch" },
  straight: { order: "Drive 3 m straight ahead.", name: "straight stretch", shows: "yaw" },
};

const trial = { mount: null, sweeps: [], isFlat: false };
const redraws = Object.entries(VIEWS).map(([id, view]) => alignView($(id), view, trial, change));
let isEdited = false;

function change(values, typedIn = "") {
  isEdited = true;
  trial.mount = { ...trial.mount, ...values };
  for (const name in DIGITS) if (name !== typedIn) $("mount").elements[name].value = rounded(name);
  show();
}

const rounded = (name) => (Number(trial.mount[name].toFixed(DIGITS[name])) + 0).toFixed(DIGITS[name]);

function reset() {
  change(mountOf(latest.mount.pose));
  isEdited = false;
}

/** Lays the sweeps out by the trial mount. Returns how far they are from where odometry has them, as an RMS. */
function layOut() {
  const mount = matrixOf(trial.mount), rows = rowsOf(latest.sightings);
  let first = 0, squares = 0;
  trial.sweeps = (latest.sightings?.sweeps ?? []).map(({ count, base, lidar }) =>
    rows.slice(first, first += count).map((point) => {
      const [laid, measured] = [transform(base, transform(mount, point)), transform(mount, transform(lidar, point))];
      squares += laid.reduce((sum, value, i) => sum + (value - measured[i]) ** 2, 0);
      return laid;
    })
  );
  return Math.sqrt(squares / Math.max(rows.length, 1));
}

function show() {
  const { live } = latest.about ?? {}, { order, name, shows } = MOTIONS[chosen("motion")];
  const absence = live
    ? "Waiting for a sweep…"
    : "Aligning needs a live run, or a result folder with its cloud and trajectory.";
  $("align-absent").textContent = trial.mount ? "" : absence;
  for (const control of all("section[data-for=align] :is(input, button)")) {
    control.disabled = !trial.mount;
  }
  if (!trial.mount) return;
  const spread = layOut(), { low, step } = latest.sightings ?? {};
  trial.isFlat = step && rowsOf(latest.sightings).every((point) => point[2] - low[2] < 0.1);
  if (trial.sweeps.length > 1) say("align-result", `The sweeps lie ${(100 * spread).toFixed(1)} cm apart.`);
  else say("align-result", live ? order : `This drive has no ${name} to go by.`, "warning");
  $("align-hint").textContent = [
    `Drag the blue dot or its handle, or type, until the colours fall together: a ${name} shows ${shows}.`,
    trial.isFlat ? "A flat scan shows no floor, so measure z by hand." : "For z, put the floor on the dark line.",
    live ? "" : `The saved cloud stands in for the sweeps. Trust this only if the drive has a true ${name}.`,
    latest.mount.lidar === USUAL_BASE
      ? `The sweeps come in ${USUAL_BASE}: first have the driver name its frame "lidar".`
      : "",
  ].join(" ");
  for (const redraw of redraws) redraw();
}

function asSettings() {
  const numbers = Object.keys(DIGITS).map(rounded).join(", ");
  return `/**:\n  ros__parameters:\n    adapter:\n      xyz_rpy_base_lidar: [${numbers}]\n`;
}

function asTransform() {
  const { base, lidar } = latest.mount;
  const quoted = (text) => /^[\w/]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
  const value = (name) => "xyz".includes(name) ? rounded(name) : (rounded(name) * DEGREE).toFixed(5);
  const numbers = Object.keys(DIGITS).map((name) => `--${name} ${value(name)}`).join(" ");
  const [parent, child] = [base === lidar ? USUAL_BASE : base, lidar === USUAL_BASE ? "lidar" : lidar].map(quoted);
  const frames = `--frame-id ${parent} --child-frame-id ${child}`;
  return `ros2 run tf2_ros static_transform_publisher ${numbers} ${frames}`;
}

/** By selection, as the clipboard's own interface is closed to a page that comes over plain HTTP. */
function copy(text) {
  Object.assign($("copied"), { value: text, hidden: false }).select();
  const isCopied = globalThis.document.execCommand("copy");
  toast(isCopied ? "Copied. It takes effect when mapping starts again." : "Copy the selected text.");
}

function watch() {
  wish({ motion: latest.tool.name === "align" ? chosen("motion") : null });
  show();
}

on("mount", () => isEdited || reset());
on("sightings about", show);
on("tool", watch);
for (const choice of all("[name=motion]")) choice.onchange = watch;
$("mount").oninput = ({ target: { name, valueAsNumber } }) => {
  if (Number.isFinite(valueAsNumber)) change({ [name]: valueAsNumber }, name);
};
$("mount-reset").onclick = reset;
$("copy-settings").onclick = () => copy(asSettings());
$("copy-transform").onclick = () => copy(asTransform());
