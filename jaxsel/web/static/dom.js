// Building the page. Strings only ever become text nodes, so users' text is never markup.

export const $ = (selector) => document.querySelector(selector);

/** What has been in view for less time cannot have been read, so a press on it was not meant. */
export const GLANCE_MS = 350;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** Shows a text, or hides its place if there is none. */
export function say(selector, text) {
  const place = $(selector);
  place.hidden = !text;
  // A screen reader would announce the same text again.
  if (place.textContent !== (text ?? "")) place.textContent = text ?? "";
}

const drawn = new WeakMap();

/** Draws only when the data has changed, so that polling keeps the focus and what was typed. */
export function redraw(place, data, draw) {
  const key = JSON.stringify(data);
  if (drawn.get(place) === key) return;
  drawn.set(place, key);
  const focused = place.contains(document.activeElement) && document.activeElement.id;
  place.replaceChildren(...draw(data));
  if (focused) document.getElementById(focused)?.focus();
}

/** A table from the server. At a phone's width each cell shows its own heading. */
export function drawTable({ headings, rows, chosen }, lastCell) {
  const cell = (text, place) => {
    const made = element("td", {}, text);
    made.dataset.heading = headings[place];
    return made;
  };
  const row = (cells) =>
    element(
      "tr",
      { className: cells[0] === chosen ? "chosen" : "" },
      ...cells.map(cell),
      lastCell && element("td", {}, lastCell(cells[0])),
    );
  const titles = [...headings, ...(lastCell ? ["Action"] : [])].map((text) => element("th", {}, text));
  return [element("table", {}, element("tr", {}, ...titles), ...rows.map(row))];
}
