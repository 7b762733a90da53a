// Shows where a practice clip really was. The clip stays, to be played again.

import { $, clicked } from "../page.js";
import { say } from "../texts.js";
import { placing } from "./placing.js";

const RIGHT_AREA_KM = 100;

function distanceInWords(km) {
  const [amount, unit] = km < 1 ? [1000 * km, "meter"] : [km, "kilometer"];
  const style = { style: "unit", unit, maximumFractionDigits: amount < 10 ? 1 : 0 };
  return amount.toLocaleString(navigator.language, style);
}

export async function feedback({ lat, lon, error_km }) {
  if ($("step").hidden) return; // The answer was left over from before a reload.
  const verdict =
    error_km <= Number(say("feedback.close_km"))
      ? "close"
      : error_km < RIGHT_AREA_KM
        ? "near"
        : "far";
  $("distance").textContent = say("feedback.distance", { distance: distanceInWords(error_km) });
  $("advice").textContent = say(`feedback.${verdict}`);
  $("progress").value++;
  $("step").classList.add("revealed");
  placing.map.reveal([lat, lon]);
  $("continue").focus();
  await clicked($("continue"));
  $("medium").replaceChildren();
  $("step").classList.remove("revealed");
}
