// Whether an item's images and audio are there to be labelled.

import { $ } from "./dom.js";

const waived = new Set(); // the columns without whose files this person has chosen to answer
let isWaivedOnce = false;
let onChange;

const failed = () => [...document.querySelectorAll("#item [data-failed]")];
const missing = () =>
  [...document.querySelectorAll("#item [data-missing]")]
    .map((part) => part.dataset.missing)
    .filter((column) => !waived.has(column));

/** Starts on a new item. It calls `changed` whenever an image or a notice comes or goes. */
export function watchMedia(changed) {
  [isWaivedOnce, onChange] = [false, changed];
  for (const media of document.querySelectorAll("#item :is(img, audio)")) {
    const note = (hasFailed) => {
      const isNews = !hasFailed || !("failed" in media.dataset);
      media.toggleAttribute("data-failed", hasFailed);
      if (isNews) explain();
    };
    media.onload = () => note(false);
    media.onloadedmetadata = () => "failed" in media.dataset && note(false);
    media.onerror = () => note(true);
  }
  explain();
}

export function isMediaShown() {
  const isLoading = [...document.querySelectorAll("#item img")].some((image) => !image.complete);
  return isWaivedOnce || !(isLoading || failed().length || missing().length);
}

export const isMediaLacking = () => !isWaivedOnce && Boolean(failed().length || missing().length);

function explain() {
  $("#lacking").hidden = !isMediaLacking();
  $("#reload").hidden = !failed().length;
  onChange();
}

/** The notice stays until they have loaded, so that it does not flicker. */
export function reloadMedia() {
  for (const media of failed()) {
    media.src = `${media.getAttribute("src").split("?")[0]}?${Date.now()}`;
  }
}

$("#reload").onclick = reloadMedia;
$("#waive").onclick = () => {
  for (const column of missing()) waived.add(column);
  isWaivedOnce = true;
  explain();
};
