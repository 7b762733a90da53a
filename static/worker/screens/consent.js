import { $, showScreen, submitted } from "../page.js";
import { say } from "../texts.js";

export async function consent() {
  const form = $("consent");
  form.reset();
  $("decline").onclick = () => {
    form.reset();
    $("declined").textContent = say("consent.declined");
    $("declined").scrollIntoView();
  };
  showScreen("consent");
  await submitted(form);
  return ["consent", { version: say("consent.version") }];
}
