// The tags, title and description of the last step. They are strangers' words, so only ever text.

import { $, element } from "../page.js";
import { say } from "../texts.js";

export function showUploaderText({ condition, tags, title, description }, onTag) {
  const chip = (tag) => {
    const looks = { className: "chip", title: say("task.search_tag"), dir: "auto" };
    return element("li", {}, element("button", { ...looks, onclick: () => onTag(tag) }, tag));
  };
  $("uploader-text").hidden = condition !== "avt";
  $("tags").replaceChildren(...tags.map(chip));
  $("item-title").textContent = title;
  $("item-description").textContent =
    description || (tags.length || title ? "" : say("task.no_text"));
}
