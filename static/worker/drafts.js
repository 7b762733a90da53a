// Keeps what has not reached the server yet, so that a reload does not lose it.
// A frame on another site may be refused storage; the history entry then serves instead.

import { given } from "./page.js";

export function keep(name, value) {
  if (given.preview) return;
  try {
    localStorage.setItem(`${given.drafts}:${name}`, JSON.stringify(value));
  } catch {
    history.replaceState({ ...history.state, [name]: value }, "");
  }
}

export function kept(name) {
  try {
    return history.state?.[name] ?? JSON.parse(localStorage.getItem(`${given.drafts}:${name}`));
  } catch {
    return null;
  }
}
