// The controls for each kind of answer. Each calls `give` with a label.

import { element } from "./dom.js";

const KEYS = [..."1234567890qwertyadfg"]; // without the page's own: I, K, L, O, P, S and U
const MOST_GRADES = 11;
const MOST_MATCHES = 8;

const needsSearch = ({ classes }) => classes.length > KEYS.length;
const hasGradeButtons = ({ scale }) =>
  scale?.every(Number.isInteger) && scale[1] - scale[0] < MOST_GRADES;

/** Whether answers are typed. Letters are then text wherever the focus is, and never commands. */
export const isTyped = (form) =>
  form.classes.length ? needsSearch(form) : !hasGradeButtons(form);

export function drawAnswers(form, give) {
  if (needsSearch(form)) return search(form.classes, give);
  if (form.classes.length) return [buttons(form.classes, give)];
  if (!form.scale) return [numberBox("A number", give)];
  const [low, high] = form.scale;
  const range = `from ${low} (worst) to ${high} (best)`;
  if (!hasGradeButtons(form)) return [numberBox(`A grade ${range}`, give)];
  const grades = Array.from({ length: high - low + 1 }, (_, step) => String(low + step));
  return [
    element("p", { className: "quiet" }, `Grade the output ${range}.`),
    buttons(grades, give),
    numberBox("Or one in between: press /", give),
  ];
}

/** An answer that is itself a key gets that key, so that 1 never means 0. */
function buttons(labels, give) {
  const free = KEYS.filter((key) => !labels.includes(key));
  const button = (label) => {
    const key = KEYS.includes(label) ? label : free.shift();
    const made = element(
      "button",
      { onclick: () => give(label), ariaKeyShortcuts: key },
      key !== label && element("kbd", {}, key.toUpperCase()),
      element("span", {}, label),
    );
    made.dataset.key = key;
    return made;
  };
  const areShort = labels.every((label) => label.length < 3);
  return element("div", { className: `choices ${areShort ? "short" : ""}` }, ...labels.map(button));
}

function numberBox(hint, give) {
  const box = element("input", { placeholder: hint, ariaLabel: hint, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    if (box.value.trim()) give(box.value.trim());
  };
  const submit = element("button", {}, "Save ", element("kbd", {}, "Enter"));
  return element("form", { className: "row", onsubmit }, box, submit);
}

/** The very name comes first, then names that start with what was typed, then the others. */
function matching(classes, typed) {
  const wanted = typed.trim().toLowerCase();
  const words = wanted.split(/\s+/);
  const rank = (name) => {
    const folded = name.toLowerCase();
    return [name === typed.trim(), folded === wanted, folded.startsWith(wanted), true].indexOf(true);
  };
  const found = classes.filter((name) => words.every((word) => name.toLowerCase().includes(word)));
  return found.sort((a, b) => rank(a) - rank(b));
}

function search(classes, give) {
  const hint = `Search ${classes.length.toLocaleString("en")} classes`;
  const box = element("input", { placeholder: hint, ariaLabel: hint, autocomplete: "off" });
  const list = element("div", { id: "matches", role: "listbox", ariaLabel: "Classes" });
  let found, chosen;

  const option = (name, place) => {
    const properties = { id: `match-${place}`, role: "option", onclick: () => give(name) };
    return element("div", { ...properties, ariaSelected: String(place === chosen) }, name);
  };
  const draw = () => {
    const first = Math.max(0, chosen - MOST_MATCHES + 1);
    const shown = found.slice(first, first + MOST_MATCHES);
    list.replaceChildren(...shown.map((name, place) => option(name, first + place)));
    if (!found.length) list.append(element("p", { className: "quiet" }, "No class matches."));
    box.setAttribute("aria-activedescendant", `match-${chosen}`);
  };
  box.oninput = () => {
    found = matching(classes, box.value);
    chosen = box.value.trim() ? 0 : -1; // a stray Enter must not give the first class
    draw();
  };
  box.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      chosen = Math.min(Math.max(chosen + step, 0), found.length - 1);
      draw();
    } else if (event.key === "Enter" && !event.isComposing && chosen in found) {
      give(found[chosen]);
    }
  };
  Object.assign(box, { role: "combobox", ariaExpanded: "true" });
  box.setAttribute("aria-controls", list.id);
  box.oninput();
  return [element("div", { className: "row" }, box), list];
}
