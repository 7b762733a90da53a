// One item's card in the gallery. Users' text is only ever set as text.
"use strict";

// Row `index` of a table that is held as a list for each column.
function rowOf(columns, index) {
  const lists = Object.entries(columns).filter(([, values]) => Array.isArray(values));
  return Object.fromEntries(lists.map(([name, values]) => [name, values[index] ?? null]));
}

function answersOf(condition, index) {
  const [first, end] = condition.firstAnswer.slice(index, index + 2);
  return Array.from({ length: end - first }, (_, rank) => rowOf(condition.answers, first + rank));
}

const addCard = (() => {
  const matches = new Map(GALLERY.matches.map((match) => [match.id, match]));
  const element = (name, properties) => Object.assign(document.createElement(name), properties);
  const joined = (separator, ...parts) => parts.filter(Boolean).join(separator);

  function distance(km) {
    if (km === null) return "no prediction";
    if (km < 1) return `${Math.round(km * 1000)} m`;
    return `${km.toLocaleString("en", { maximumFractionDigits: km < 100 ? 1 : 0 })} km`;
  }

  function showClip(card, item, condition) {
    const clip = condition.key === "audio" ? (item.sound ?? item.picture) : (item.picture ?? item.sound);
    const holder = card.querySelector(".clip");
    if (clip?.element === "img") {
      holder.append(element("img", { src: clip.address, alt: `Item ${item.id}` }));
    } else if (clip) {
      holder.append(element(clip.element, { src: clip.address, controls: true, preload: "metadata" }));
    } else {
      holder.parentElement.hidden = !item.hasMedia;
      holder.textContent = "This item's media are not part of the report.";
    }
    card.querySelector(".credit").textContent = joined(" · ", item.licence, item.credit);
  }

  function showText(card, item, condition) {
    const tags = item.tags && `Tags: ${item.tags}`;
    const text = joined("\n", item.title && `Title: ${item.title}`, tags, item.description);
    const unseen = text && condition.key !== "avt" && "Withheld under this condition:";
    card.querySelector(".text").textContent = joined("\n", unseen, text);
    const { lat, lon } = item;
    const href = `https://www.openstreetmap.org/?mlat=${lat}&mlon=${lon}#map=12/${lat}/${lon}`;
    card.querySelector(".truth").append("Truth: ", element("a", { href, textContent: `${lat}, ${lon}` }));
  }

  function addRow(card, who, guess, remarks) {
    const row = card.querySelector("tbody").insertRow();
    for (const text of [who, distance(guess.error_km), remarks]) row.insertCell().append(text);
    row.cells[1].className = "number";
    return row.cells[2];
  }

  function addMachine(card, name, prediction) {
    const radius = prediction.radius_km && `Its own radius: ${distance(prediction.radius_km)}`;
    const cell = addRow(card, `■ ${name}`, prediction, joined("\n", prediction.evidence, radius));
    const match = matches.get(prediction.match);
    if (match) {
      const credit = joined(" · ", `Training item ${match.id}`, match.licence, match.credit);
      cell.append(
        element("img", { src: match.address, alt: "The training picture that it matched" }),
        element("span", { className: "aside", textContent: credit }),
      );
    }
  }

  return function addCard(parent, condition, system, index) {
    const card = document.getElementById("card").content.firstElementChild.cloneNode(true);
    const item = rowOf(GALLERY.items, condition.item[index]);
    card.querySelector(".id").textContent = item.id;
    showClip(card, item, condition);
    showText(card, item, condition);

    const marks = answersOf(condition, index).map((answer, rank) => {
      const time = answer.seconds && `${Math.round(answer.seconds)} s`;
      const cues = answer.cues?.split(",").join(", ");
      const comment = answer.comment && `On the whole task: “${answer.comment}”`;
      const remarks = joined("\n", joined(" · ", cues, time), comment);
      addRow(card, `${rank + 1}. ${answer.worker}`, answer, remarks);
      return { ...answer, kind: "worker", label: rank + 1 };
    });
    const consensus = rowOf(condition.consensus, index);
    addRow(card, "◇ Consensus", consensus, "");
    marks.push({ ...consensus, kind: "consensus" });
    marks.reverse(); // The best is drawn on top.
    if (system) {
      const prediction = rowOf(system, index);
      card.querySelector(".case").textContent = GALLERY.cases[prediction.case].name;
      addMachine(card, system.name, prediction);
      if (prediction.lat !== null) marks.push({ ...prediction, kind: "machine", label: "M" });
    }
    parent.append(card);
    drawMap(card.querySelector("canvas"), item, marks);
  };
})();
