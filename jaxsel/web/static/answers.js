// The controls for each kind of answer. Each calls `give` with a label.

import { element } from "./dom.js";

const KEYS = [..."1234567890qwertyadfg"]; // without the page's own: H, I, K, L, M, O, P, S and U
const MOST_GRADES = 11;

const needsSearch = ({ classes }) => classes.length > KEYS.length;
const hasGradeButtons = ({ scale }) =>
  scale?.every(Number.isInteger) && scale[1] - scale[0] < MOST_GRADES;

/** Whether answers are typed. Letters are then text wherever the focus is, and never commands. */
export const isTyped = (form) =>
  form.classes.length ? needsSearch(form) : !hasGradeButtons(form);

export function drawAnswers(form, give, drafts = [], earlier = "") {
  if (form.is_text) return textBox(give, drafts, earlier);
  if (needsSearch(form)) return search(form.classes, give);
  if (form.classes.length) return [buttons(form.classes, give)];
  if (!form.scale) return [numberBox("A number", give, true)];
  const [low, high] = form.scale;
  const range = `from ${low} (worst) to ${high} (best)`;
  if (!hasGradeButtons(form)) return [numberBox(`A grade ${range}`, give, low < 0)];
  const grades = Array.from({ length: high - low + 1 }, (_, step) => String(low + step));
  const [choices, between] = [buttons(grades, give), numberBox("A grade in between", give, low < 0)];
  const onclick = () => {
    between.hidden = false;
    between.firstChild.focus();
  };
  const other = element("button", { onclick, ariaLabel: "A grade in between" }, element("kbd", {}, "/"), "…");
  [other.dataset.key, between.hidden] = ["/", true];
  choices.append(other);
  return [element("p", { className: "quiet" }, `Grade the output ${range}.`), choices, between];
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
  const areShort = labels.every((label) => label.length < (labels.length < 4 ? 6 : 3));
  return element("div", { className: `choices ${areShort ? "short" : ""}` }, ...labels.map(button));
}

function numberBox(hint, give, mayBeNegative) {
  const box = element("input", { placeholder: hint, ariaLabel: hint, autocomplete: "off" });
  box.inputMode = "decimal";
  // A phone's number keyboard may have no minus.
  const onclick = () => {
    box.value = box.value.startsWith("-") ? box.value.slice(1) : `-${box.value}`;
    box.focus();
  };
  const sign = element("button", { type: "button", className: "sign", onclick }, "±");
  sign.ariaLabel = "Change the sign";
  const onsubmit = (event) => {
    event.preventDefault();
    if (box.value.trim()) give(box.value.trim());
  };
  const submit = element("button", {}, "Save ", element("kbd", {}, "Enter"));
  return element("form", { className: "row", onsubmit }, box, mayBeNegative && sign, submit);
}

/** Enter saves, and Shift+Enter starts a new line. */
function textBox(give, drafts, earlier) {
  const hint = "The right text";
  const box = element("textarea", { placeholder: `${hint}, or <empty>`, ariaLabel: hint, rows: 3, dir: "auto", value: earlier });
  const onsubmit = (event) => {
    event.preventDefault();
    if (box.value.trim()) give(box.value.trim());
  };
  box.onkeydown = (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) onsubmit(event);
  };
  const submit = element("button", {}, "Save ", element("kbd", {}, "Enter"));
  const typing = element("form", { className: "row", onsubmit }, box, submit);
  if (!drafts.length) return [typing];
  const options = drafts.map((text) => new Option(text.slice(0, 200), text));
  const title = "Start from an output…";
  const choice = element("select", { ariaLabel: title }, new Option(title, ""), ...options);
  choice.onchange = () => {
    if (choice.value) [box.value, box.dataset.drafted] = [choice.value, ""];
    box.focus();
  };
  return [element("div", { className: "row" }, choice), typing];
}

/** In lower case and without accents, so that "cafe" finds "Café". */
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** The very name comes first, then names that start with what was typed, then the others. */
function matching(classes, typed) {
  const wanted = plain(typed.trim());
  const words = wanted.split(/\s+/);
  const rank = (name) => {
    const folded = plain(name);
    return [name === typed.trim(), folded === wanted, folded.startsWith(wanted), true].indexOf(true);
  };
  const found = classes.filter((name) => words.every((word) => plain(name).includes(word)));
  return found.sort((a, b) => rank(a) - rank(b));
}

function search(classes, give) {
  const hint = `Search ${classes.length.toLocaleString("en")} classes`;
  const box = element("input", { placeholder: hint, ariaLabel: hint, autocomplete: "off" });
  const list = element("div", { id: "matches", role: "listbox", ariaLabel: "Classes", tabIndex: 0 });
  let found, chosen;

  const option = (name, place) => {
    const properties = { id: `match-${place}`, role: "option", onclick: () => give(name) };
    return element("div", { ...properties, ariaSelected: String(place === chosen) }, name);
  };
  const draw = () => {
    const none = element("div", { role: "option", ariaDisabled: "true" }, "No class matches.");
    list.replaceChildren(...(found.length ? found.map(option) : [none]));
    list.children[Math.max(chosen, 0)].scrollIntoView({ block: "nearest" });
    box.setAttribute("aria-activedescendant", chosen in found ? `match-${chosen}` : "");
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
