// Remembers who came by an open link, so that coming again does not make a second worker.

const [form, start, resume] = ["join", "start", "resume"].map((id) => document.getElementById(id));

function storage(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // The browser refuses storage, and so only the personal link leads back.
  }
}

const known = storage((store) => store.getItem(form.dataset.memory));
if (known) {
  Object.assign(resume, { href: known, hidden: false });
  Object.assign(start, { textContent: start.dataset.afresh, className: "" });
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const sending = { method: "POST", body: new URLSearchParams(new FormData(form)) };
  const response = await fetch(form.action, sending).catch(() => null);
  if (!response?.redirected) return form.submit(); // Let the browser show what went wrong.
  storage((store) => store.setItem(form.dataset.memory, response.url));
  location.replace(response.url);
};
