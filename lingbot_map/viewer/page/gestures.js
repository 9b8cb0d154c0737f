// Mouse, pen and fingers as a few gestures. Positions are [x, y] in the element's CSS pixels.

const TAP_PX = 6;

/**
 * `grab(at)` may take a press for itself, by returning { move(at), end(), cancel() }.
 * Else one pointer does `drag(dx, dy)` or `tap(at)`. Two, or another button, `pan(dx, dy)` and `zoom(factor, at)`.
 */
export function gestures(target, { grab, tap, hover, pan, zoom, drag = pan }) {
  const pointers = new Map();
  let held, pressedAt, isPrimary;

  const place = ({ clientX, clientY }) => {
    const { left, top } = target.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };

  target.onpointerdown = (event) => {
    target.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, place(event));
    hover?.(place(event));
    held?.cancel?.();
    isPrimary = pointers.size === 1 && event.button === 0;
    pressedAt = isPrimary ? place(event) : null;
    held = isPrimary ? grab?.(pressedAt) : null;
  };

  target.onpointermove = (event) => {
    const [at, before] = [place(event), pointers.get(event.pointerId)];
    hover?.(at);
    if (!before || (pressedAt && !held && distance(at, pressedAt) < TAP_PX)) return;
    pressedAt = null;
    pointers.set(event.pointerId, at);
    const [dx, dy] = [at[0] - before[0], at[1] - before[1]];
    const other = [...pointers.values()].find((each) => each !== at);
    if (held) held.move(at);
    else if (!other) (isPrimary ? drag : pan)(dx, dy);
    else {
      pan(dx / 2, dy / 2);
      zoom((distance(at, other) + 1) / (distance(before, other) + 1), [0, 1].map((i) => (at[i] + other[i]) / 2));
    }
  };

  target.onpointerup = target.onpointercancel = (event) => {
    if (!pointers.delete(event.pointerId)) return;
    if (event.type === "pointercancel") held?.cancel?.();
    else if (held) held.end?.();
    else if (pressedAt) tap?.(pressedAt);
    held = pressedAt = null;
  };

  target.oncontextmenu = (event) => event.preventDefault();
  target.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), place(event));
  }, { passive: false });
}

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
