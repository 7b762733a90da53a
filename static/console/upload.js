// Sends a form's files in small pieces, which any proxy lets through and which can be retried.

import { Refusal, ask, pause } from "./server.js";

const FILES_AT_ONCE = 4;
const RETRY_AFTER_SECONDS = [1, 3, 10, 30];

/** Returns the name of the batch that the server keeps them in. */
export async function upload(form) {
  const chosen = [...form.querySelectorAll("[type=file]")].flatMap((input) => [...input.files]);
  const files = new Map(chosen.map((file) => [file.webkitRelativePath || file.name, file]));
  if (!files.size) throw new Refusal("Choose a file first.");
  if (files.size < chosen.length) throw new Refusal("Two of the files have the same name.");
  const address = form.dataset.upload;
  const { batch, piece_bytes: size } = await (await ask(address, { method: "POST" })).json();
  const bar = progressBar(form, chosen.reduce((sum, file) => sum + file.size, 0));
  const waiting = [...files];

  async function sendFiles() {
    while (waiting.length) {
      const [name, file] = waiting.pop();
      for (let at = 0; at === 0 || at < file.size; at += size) {
        const piece = file.slice(at, at + size);
        await sendPiece(`${address}/${batch}/${at}?${new URLSearchParams({ name })}`, piece);
        bar.advance(piece.size);
      }
    }
  }

  const warn = (event) => event.preventDefault();
  addEventListener("beforeunload", warn);
  try {
    await Promise.all(Array.from({ length: FILES_AT_ONCE }, sendFiles));
    return batch;
  } finally {
    waiting.length = 0;
    bar.remove();
    removeEventListener("beforeunload", warn);
  }
}

async function sendPiece(address, body) {
  for (const seconds of RETRY_AFTER_SECONDS) {
    try {
      return await ask(address, { method: "PUT", body });
    } catch (error) {
      if (error instanceof Refusal) throw error;
      await pause(seconds);
    }
  }
  return ask(address, { method: "PUT", body });
}

function progressBar(form, total) {
  const [label, text, bar] = ["label", "span", "progress"].map((tag) => document.createElement(tag));
  const megabytes = (bytes) => (bytes / 1e6).toFixed(1);
  bar.max = total || 1;
  label.append(text, bar);
  form.append(label);
  const advance = (bytes) => {
    bar.value += bytes;
    text.textContent = `Uploading: ${megabytes(bar.value)} of ${megabytes(total)} MB`;
  };
  advance(0);
  return { advance, remove: () => label.remove() };
}

export function acceptDrops(form) {
  const input = form.querySelector("[type=file]");
  form.addEventListener("dragover", (event) => {
    event.preventDefault();
    form.classList.add("dropping");
  });
  form.addEventListener("dragleave", () => form.classList.remove("dropping"));
  form.addEventListener("drop", (event) => {
    event.preventDefault();
    form.classList.remove("dropping");
    if ([...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
      input.setCustomValidity("A folder cannot be dropped. Use the button for a whole folder.");
      input.reportValidity();
      input.setCustomValidity("");
    } else {
      input.files = event.dataTransfer.files;
    }
  });
}
