// Talks to the worker's routes, all of which are safe to repeat.

import { $, pause } from "./page.js";
import { say } from "./texts.js";

const OUR_STATUSES = [200, 400, 404, 409]; // Any other is a mishap, and worth another try.
const TIMEOUT_MS = 15_000;
const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 4000;

export function notify(key) {
  $("notice").textContent = key ? say(key) : "";
}

// One try. It throws unless the reply is JSON, which a proxy's page of apology is not.
export async function request(address, body) {
  const posting = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body, (_, value) => value?.toWellFormed?.() ?? value),
  };
  const response = await fetch(address, { ...posting, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!OUR_STATUSES.includes(response.status))
    throw new Error(`The server replied ${response.status}.`);
  return { status: response.status, reply: await response.json() };
}

// Tries until the server has replied.
export async function insist(route, body) {
  for (let wait = FIRST_WAIT_MS; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
    const result = await request(route, body).catch(() => null);
    if (result?.status === 404) {
      location.reload(); // The link has been erased, as the page will then explain.
      await new Promise(() => {});
    }
    if (result) {
      if (wait > FIRST_WAIT_MS) notify(null);
      return result;
    }
    notify("trouble.offline");
    await pause(wait * (1 + Math.random() / 2)); // So that a restarted server is not rushed.
  }
}

// Asks about places, again while the server is busy. Null once nobody wants the reply.
export async function lookUp(address, query, isWanted = () => true) {
  while (isWanted()) {
    const { status, reply } = await request(`${address}?${new URLSearchParams(query)}`).catch(
      () => ({}),
    );
    if (!isWanted()) break;
    if (status !== 200) return { places: [], failed: true };
    if (!reply.busy) return reply;
    await pause(500);
  }
  return null;
}
