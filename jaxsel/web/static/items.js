// An item's texts, outputs, images and audio.

import { element } from "./dom.js";

const LONG = 240; // letters, from which a text is worth folding away

const PARTS = {
  text: ({ value }) => element("p", { className: "text", dir: "auto" }, value),
  markdown: ({ value, html }) =>
    element(
      "div",
      {},
      // The only markup that the page takes. The server made it, with all of the text's own escaped.
      element("div", { className: "markdown", dir: "auto", innerHTML: html }),
      element("p", { className: "text source", dir: "auto" }, value),
    ),
  image: ({ name, value }) => element("img", { src: value, alt: name }),
  audio: ({ value }) => element("audio", { src: value, controls: true }),
  missing: ({ name, value }) => {
    const reason = "The server has no such image or audio file, and never fetches a URL.";
    const made = element("p", { className: "text" }, value, element("small", {}, reason));
    made.dataset.missing = name;
    return made;
  },
};

const isLong = (part) => ["text", "markdown"].includes(part.kind) && part.value.length > LONG;

/** `folds` says of a long part whether it starts folded. */
export function drawItem({ id, parts }, folds = () => false) {
  if (!parts.length) parts = [{ name: "item", kind: "text", value: id }];
  const drawPart = (part) => {
    const className = part.is_output ? "output" : "";
    if (isLong(part) && folds(part)) {
      const start = `${part.name}: ${part.value.slice(0, LONG / 3)}…`;
      return element("details", { className }, element("summary", {}, start), PARTS[part.kind](part));
    }
    const key = part.kind === "audio" && element("kbd", { className: "command" }, "P");
    return element("section", { className }, element("h3", {}, part.name, key), PARTS[part.kind](part));
  };
  const outputs = parts.filter((part) => part.is_output).map(drawPart);
  return [
    ...parts.filter((part) => !part.is_output).map(drawPart),
    ...(outputs.length ? [element("div", { className: "outputs" }, ...outputs)] : []),
  ];
}

export const folded = () => true;
