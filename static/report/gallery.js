// The gallery's filters and pages. Only one page of cards exists at a time.
"use strict";

(() => {
  const CARDS_A_PAGE = 4;
  const byId = (id) => document.getElementById(id);
  const chosenCondition = () => GALLERY.conditions[byId("condition").selectedIndex];
  const chosenSystem = () => chosenCondition().systems[byId("system").selectedIndex];
  let found = [];
  let page = 0;

  // Replaces a menu's options, and keeps its choice if that is still on offer.
  function offer(id, options) {
    const menu = byId(id);
    const before = menu.value;
    menu.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
    if (options.some(([value]) => value === before)) menu.value = before;
    menu.parentElement.hidden = options.length === 0;
  }

  function searched(condition) {
    const words = byId("search").value.trim().toLowerCase();
    const { id, tags, title } = GALLERY.items;
    return [...condition.item.keys()].filter((index) => {
      if (!words) return true;
      const item = condition.item[index];
      const workers = condition.answers.worker.slice(...condition.firstAnswer.slice(index, index + 2));
      return [id[item], tags[item], title[item], ...workers].join("\n").toLowerCase().includes(words);
    });
  }

  function filter() {
    const condition = chosenCondition();
    offer("system", condition.systems.map(({ name }) => [name, name]));
    const system = chosenSystem();
    const all = searched(condition);
    const agreed = new Set(condition.agreedButWrong);
    const groups = [
      ...GALLERY.cases.map((each, number) => ({
        ...each,
        items: all.filter((index) => system?.case[index] === number),
      })),
      { key: "agreed", name: "Agreed but wrong", items: all.filter((index) => agreed.has(index)) },
      { key: "all", name: "All items", items: all },
    ].filter(({ key, items }) => items.length || key === "all");
    offer("case", groups.map(({ key, name, items }) => [key, `${name} (${items.length})`]));
    found = groups[byId("case").selectedIndex].items;
    page = 0;
    show();
  }

  function show() {
    const first = page * CARDS_A_PAGE;
    const shown = found.slice(first, first + CARDS_A_PAGE);
    byId("cards").replaceChildren();
    for (const index of shown) addCard(byId("cards"), chosenCondition(), chosenSystem(), index);
    byId("position").textContent = found.length
      ? `${first + 1} to ${first + shown.length} of ${found.length}`
      : "No item matches.";
    byId("previous").disabled = page === 0;
    byId("next").disabled = first + shown.length >= found.length;
  }

  function turn(by) {
    page += by;
    show();
    byId("gallery").scrollIntoView();
  }

  offer("condition", GALLERY.conditions.map(({ key, name }) => [key, `${name} (${key})`]));
  for (const id of ["condition", "system", "case"]) byId(id).addEventListener("change", filter);
  byId("search").addEventListener("input", () => {
    byId("case").value = "all";
    filter();
  });
  byId("previous").addEventListener("click", () => turn(-1));
  byId("next").addEventListener("click", () => turn(1));
  filter();
})();
