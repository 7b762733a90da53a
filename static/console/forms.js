// Sends a form without leaving the page until it has worked, so a refusal loses nothing typed.

import { updatePanel } from "./live.js";
import { ask, explain } from "./server.js";
import { upload } from "./upload.js";

export async function submit(event) {
  const { target: form, submitter: button } = event;
  // A field may be named "method" or "action", and would then hide the form's own property.
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const question = button?.dataset.confirm ?? form.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) return;
  const body = new URLSearchParams(new FormData(form, button));
  form.querySelector(":scope > [role=alert]")?.remove();
  setBusy(form, button, true);
  try {
    if (form.dataset.upload) body.set("batch", await upload(form));
    const reply = await (await ask(form.getAttribute("action"), { method: "POST", body })).json();
    if (reply.location) return location.assign(reply.location);
    await Promise.all([...document.querySelectorAll("[data-job]")].map(updatePanel));
  } catch (error) {
    showRefusal(form, explain(error));
  }
  setBusy(form, button, false);
}

function setBusy(form, button, isBusy) {
  form.ariaBusy = isBusy ? "true" : null;
  if (button) button.disabled = isBusy;
}

function showRefusal(form, text) {
  const notice = document.createElement("p");
  Object.assign(notice, { className: "notice bad lines", role: "alert", textContent: text });
  form.append(notice);
  notice.scrollIntoView({ block: "nearest" });
}
