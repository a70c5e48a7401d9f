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

const PARTS = {
  text: ({ value }) => element("p", { className: "text", dir: "auto" }, value),
  image: ({ name, value }) => element("img", { src: value, alt: name }),
  audio: ({ value }) => element("audio", { src: value, controls: true }),
  missing: ({ name, value }) => {
    const reason = "The server has no such image or audio file, and never fetches a URL.";
    const made = element("p", { className: "text" }, value, element("small", {}, reason));
    made.dataset.missing = name;
    return made;
  },
};

export function drawItem({ id, parts }) {
  if (!parts.length) parts = [{ name: "item", kind: "text", value: id }];
  return parts.map((part) =>
    element(
      "section",
      { className: part.name === "output" ? "output" : "" },
      element("h3", {}, part.name, part.kind === "audio" && element("kbd", { className: "command" }, "P")),
      PARTS[part.kind](part),
    ),
  );
}
