// Between assignments: what has been done, and what can be done next.

import { $, clicked, element, showScreen } from "../page.js";
import { say } from "../texts.js";

const MAY_CHANGE_SOON = ["not_started", "paused", "daily_cap", "all_taken", "no_budget"];

function showCompletion(completion) {
  $("completion").hidden = !completion;
  if (!completion) return;
  const { code, url, fields } = completion;
  $("code-line").hidden = !code;
  $("completion-code").textContent = code;
  $("copy-code").textContent = say("completion.copy");
  $("copy-code").onclick = () => {
    // The clipboard API needs https, and a permission that platforms' frames do not give.
    getSelection().selectAllChildren($("completion-code"));
    if (document.execCommand("copy")) $("copy-code").textContent = say("completion.copied");
  };
  Object.assign($("completion-link"), { hidden: !url || Boolean(fields), href: url ?? "" });
  $("hand-in").hidden = !fields;
  $("hand-in").setAttribute("action", url ?? "");
  $("hand-in-fields").replaceChildren(
    ...Object.entries(fields ?? {}).map(([name, value]) =>
      element("input", { type: "hidden", name, value }),
    ),
  );
}

function recordOf({ hits_done, qualified, reason }) {
  if (hits_done) return say("ready.hits_done", { count: hits_done });
  return qualified && reason !== "blocked" ? say("ready.passed") : "";
}

export async function between(state) {
  const { stage, reason, completion, advice } = state;
  const kind = state.pilot ? "pilot" : state.kind;
  const mayClaim = stage === "ready" && completion?.more !== false;
  const outlook = mayClaim ? `ready.${kind}` : `no_work.${reason ?? "through_platform"}`;

  $("record").textContent = recordOf(state);
  showCompletion(completion);
  $("outlook").innerHTML = say(outlook);
  $("return-advice").textContent = advice ? say("no_work.give_back", { advice }) : "";
  $("claim").hidden = $("rules-on-help").hidden = !mayClaim;
  $("claim").textContent = mayClaim ? say(`ready.start_${kind}`) : "";
  $("check-again").hidden = !MAY_CHANGE_SOON.includes(reason);
  $("come-back").hidden = completion?.more === false;
  showScreen("between");

  await Promise.race([clicked($("claim")), clicked($("check-again"))]);
  // Only a claim can tell whether a task has come free.
  return mayClaim || reason === "all_taken" ? ["claim", {}] : undefined;
}
