// Plays the step's sound or video, or shows its photo, and measures how much was played.

import { $, element } from "../page.js";
import { say } from "../texts.js";

let loudness = {}; // The worker's choice lasts from step to step.

function merged(spans) {
  const joined = [];
  for (const [start, end] of [...spans].sort((a, b) => a[0] - b[0])) {
    const last = joined.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else joined.push([start, end]);
  }
  return joined;
}

function photo(src) {
  const image = element("img", { src, alt: say("player.enlarge") });
  image.onerror = () => ($("load-failed").hidden = false);
  const enlarge = () => {
    $("enlarged-photo").replaceChildren(element("img", { src, alt: say("player.clip") }));
    $("enlarged").showModal();
  };
  return element("button", { className: "photo", onclick: enlarge }, image);
}

function soundStage(audio) {
  const bars = Array.from({ length: 9 }, () => element("i"));
  const sign = element("div", { className: "bars" }, ...bars);
  audio.onplaying = () => sign.classList.add("moving");
  audio.onpause = () => sign.classList.remove("moving");
  return element(
    "div",
    { className: "sound" },
    sign,
    element("p", {}, say("player.sound_only")),
    audio,
  );
}

export class Player {
  #media = null;

  // `earlier` holds the spans that were played before a reload, as shares of the clip.
  constructor(step, earlier, signal) {
    this.step = step;
    this.earlier = earlier;
    this.#load();
    $("reload-clip").onclick = () => this.#load();
    addEventListener("online", () => $("load-failed").hidden || this.#load(), { signal });
    signal.addEventListener("abort", () => this.#media?.pause());
  }

  spans() {
    const { played = [], duration } = this.#media ?? {};
    const span = (_, n) => [played.start(n) / duration, played.end(n) / duration];
    return merged([...this.earlier, ...(duration ? Array.from(played, span) : [])]);
  }

  // Null where there is nothing to play.
  sharePlayed() {
    const share = this.spans().reduce((sum, [start, end]) => sum + end - start, 0);
    return this.#media && Math.min(share, 1);
  }

  #load() {
    const { medium, media: src } = this.step;
    this.earlier = this.spans();
    $("play").hidden = $("load-failed").hidden = true;
    $("player").hidden = !src;
    if (medium === "audio" || medium === "video") this.#play(medium, src);
    else $("medium").replaceChildren(src ? photo(src) : "");
  }

  #play(medium, src) {
    const media = element(medium, { src, controls: true, playsInline: true, ...loudness });
    media.setAttribute("aria-label", say("player.clip"));
    media.setAttribute("controlslist", "nodownload noremoteplayback");
    media.onvolumechange = () => (loudness = { volume: media.volume });
    media.onerror = () => media.isConnected && ($("load-failed").hidden = false);
    media.onplay = () => ($("play").hidden = true);
    this.#media = media;
    $("medium").replaceChildren(medium === "audio" ? soundStage(media) : media);

    const start = () =>
      media.play().catch(({ name }) => {
        if (name === "NotAllowedError") $("play").hidden = false;
      });
    $("play").onclick = () => {
      start();
      media.focus();
    };
    start();
  }
}
