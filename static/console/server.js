// Requests to the console's server.

const TOKEN = document.querySelector("meta[name=csrf-token]").content;

/** The server was reached, and said no. */
export class Refusal extends Error {}

export async function ask(address, options = {}) {
  const headers = { "X-Requested-With": "console", "X-CSRF-Token": TOKEN };
  const response = await fetch(address, { ...options, headers });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw body.error ? new Refusal(body.error) : new Error(`${response.status}`);
}

export function explain(error) {
  return error instanceof Refusal ? error.message : "The server did not answer.";
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
