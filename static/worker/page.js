// What the server put in the page, and small helpers for the rest of it.

export const $ = (id) => document.getElementById(id);

export const given = JSON.parse($("given").textContent);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

// Shows one screen, whose heading then takes the focus so that screen readers announce it.
export function showScreen(id) {
  document.body.dataset.screen = id;
  for (const screen of document.querySelectorAll(".screen")) screen.hidden = screen.id !== id;
  const heading = [...$(id).querySelectorAll("h2")].find((each) => each.offsetParent);
  heading?.setAttribute("tabindex", -1);
  heading?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

// Resolves when the form is sent while `isComplete()`.
export const submitted = (form, isComplete = () => true) =>
  new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      if (isComplete()) resolve();
    };
  });

export const clicked = (button) => new Promise((resolve) => (button.onclick = resolve));

// The second half of a double click would land on whatever the first half brought up.
export function ignoreStrayClicks() {
  let advanced = false;
  const filter = (event) => {
    if (event.detail < 2) {
      advanced = Boolean(event.target.closest(".primary, .incidents button"));
    } else if (advanced) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  for (const type of ["click", "dblclick"]) addEventListener(type, filter, { capture: true });
}
