// The WebSocket to the server, which comes back by itself. See viewer/client.py and viewer/wire.py.

const SILENCE_MS = 10_000;
const RETRY_MS = 1000;

const listeners = new Map();
const wishes = {};
let socket, watchdog;

/** The latest message of each kind. */
export const latest = {};

/** Besides the server's kinds there are "link", "leaving", and "tool" for the one in use. */
export function on(kinds, listener) {
  for (const kind of kinds.split(" ")) listeners.set(kind, [...listeners.get(kind) ?? [], listener]);
}

export function announce(message) {
  latest[message.kind] = message;
  return Promise.all((listeners.get(message.kind) ?? []).map((listener) => listener(message)));
}

/** Returns whether it could be sent. A Blob goes as it is. */
export function send(message) {
  if (socket?.readyState !== WebSocket.OPEN) return false;
  socket.send(message instanceof Blob ? message : JSON.stringify(message));
  return true;
}

/** Wishes last: they are sent again on each new connection. */
export function wish(changes) {
  Object.assign(wishes, changes);
  send({ wishes: changes });
}

export function decode(buffer) {
  const end = 4 + new DataView(buffer).getUint32(0, true);
  const message = JSON.parse(new TextDecoder().decode(buffer.slice(4, end)));
  message.body = buffer.slice(end);
  if (message.low) {
    const { low, step, count } = message;
    const steps = new Uint16Array(message.body, 0, count * low.length);
    message.points = new Float64Array(steps.length);
    for (let i = 0; i < steps.length; i++) message.points[i] = low[i % low.length] + step * steps[i];
    message.body = message.body.slice(steps.byteLength);
  }
  return message;
}

export function connect() {
  let turn = [];
  socket = new WebSocket(`ws://${location.host}/socket${location.search}`);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => {
    send({ wishes });
    announce({ kind: "link", isUp: true });
  };
  socket.onmessage = async ({ data, target }) => {
    watch();
    const message = decode(data);
    if (message.kind === "about" && latest.about && message.identity !== latest.about.identity) return startAfresh();
    turn.push(announce(message));
    if (message.kind !== "over") return;
    const pending = turn;
    turn = [];
    await Promise.allSettled(pending);
    if (target === socket) send({ heard: true });
  };
  socket.onclose = retry;
  watch();
}

/** Another run or map has taken this address, and nothing of the last may pass for a part of it. */
function startAfresh() {
  socket.onmessage = null;
  announce({ kind: "leaving" });
  location.reload();
}

function watch() {
  clearTimeout(watchdog);
  watchdog = setTimeout(retry, SILENCE_MS);
}

async function retry() {
  clearTimeout(watchdog);
  socket.onopen = socket.onmessage = socket.onclose = null;
  socket.close();
  announce({ kind: "link", isUp: false, isRefused: latest.link?.isRefused });
  const options = { method: "HEAD", signal: AbortSignal.timeout(SILENCE_MS) };
  const answer = await fetch(location.href, options).catch(() => null);
  announce({ kind: "link", isUp: false, isRefused: answer?.status === 403 });
  setTimeout(connect, RETRY_MS);
}
