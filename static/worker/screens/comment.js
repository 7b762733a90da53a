// The question about help, and the comment box.

import { keep, kept } from "../drafts.js";
import { $, showScreen, submitted } from "../page.js";
import { say } from "../texts.js";

export async function comment({ assignment }) {
  const form = $("comment");
  const boxes = [...form.elements.help_used];
  const [allowedOnly] = boxes;
  const written = () => ({
    assignment,
    comment: form.elements.comment.value,
    help_used: boxes.filter((box) => box.checked).map((box) => box.value),
  });
  const insistOnOne = () =>
    allowedOnly.setCustomValidity(written().help_used.length ? "" : say("comment.help_needed"));

  const draft = kept("comment")?.assignment === assignment ? kept("comment") : {};
  form.elements.comment.value = draft.comment ?? "";
  for (const box of boxes) box.checked = draft.help_used?.includes(box.value);
  form.oninput = ({ target }) => {
    if (target.checked) {
      const contradicted = target === allowedOnly ? boxes.slice(1) : [allowedOnly];
      for (const box of contradicted) box.checked = false;
    }
    insistOnOne();
    keep("comment", written());
  };
  insistOnOne();
  keep("step", null);
  showScreen("comment");
  await submitted(form);
  keep("comment", null);
  return ["comment", written()];
}
