// Small helpers for the document. Text from outside goes in as textContent and in no other way.

const { document, requestAnimationFrame, ResizeObserver } = globalThis;

export const $ = (id) => document.getElementById(id);
export const all = (selector) => document.querySelectorAll(selector);

export function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function say(id, text, level = "") {
  Object.assign($(id), { textContent: text, className: `notice ${level}` });
}

export const chosen = (name) => document.querySelector(`[name=${name}]:checked`).value;

let toastTimer;
export function toast(text, level = "ok") {
  Object.assign($("toast"), { textContent: text, className: level, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").hidden = true, 3000 + 60 * text.length);
}

export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Returns a function that asks for `draw(width, height)` at the next frame. A change of size asks too. */
export function painter(canvas, draw) {
  let isDue = false;
  function paint() {
    isDue = false;
    const { clientWidth, clientHeight } = canvas;
    if (!clientWidth || !clientHeight) return;
    const [width, height] = [clientWidth, clientHeight].map((side) => Math.round(side * sharpness()));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    draw(clientWidth, clientHeight);
  }
  function redraw() {
    if (!isDue) requestAnimationFrame(paint);
    isDue = true;
  }
  new ResizeObserver(redraw).observe(canvas);
  return redraw;
}

export const sharpness = () => Math.min(globalThis.devicePixelRatio, 2);
