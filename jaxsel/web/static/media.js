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
    media.onload = explain;
    media.onerror = () => {
      media.dataset.failed = "";
      explain();
    };
  }
  explain();
}

export function isMediaShown() {
  const isLoading = [...document.querySelectorAll("#item img")].some((image) => !image.complete);
  return isWaivedOnce || !(isLoading || failed().length || missing().length);
}

function explain() {
  $("#lacking").hidden = isWaivedOnce || !(failed().length || missing().length);
  $("#reload").hidden = !failed().length;
  onChange();
}

$("#reload").onclick = () => {
  for (const media of failed()) {
    delete media.dataset.failed;
    media.src = `${media.getAttribute("src").split("?")[0]}?${Date.now()}`;
  }
  explain();
};
$("#waive").onclick = () => {
  for (const column of missing()) waived.add(column);
  isWaivedOnce = true;
  explain();
};
