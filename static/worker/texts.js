// The page's words. The server has turned Markdown into HTML, and escaped whatever it put in.

import { given } from "./page.js";

let texts = given.texts;

export const say = (key, blanks = {}) =>
  texts[key].replace(/\{(\w+)\}/g, (blank, name) => blanks[name] ?? blank);

export function useTexts(fresh = texts) {
  texts = fresh;
  const fillers = {
    text: (node, text) => (node.textContent = text),
    prose: (node, html) => (node.innerHTML = html),
    label: (node, text) => node.setAttribute("aria-label", text),
  };
  for (const [kind, fill] of Object.entries(fillers)) {
    for (const node of document.querySelectorAll(`[data-${kind}]`)) {
      fill(node, say(node.dataset[kind]));
    }
  }
}
