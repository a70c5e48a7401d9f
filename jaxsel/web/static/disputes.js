// The disputed items. While the pointer is among them nothing moves, so no click meets another card.

import { $, GLANCE_MS, element } from "./dom.js";
import { drawItem } from "./items.js";

const cards = new Map(); // by the item's id
let latest, settle;
let isHeld = false;
let movedAt = 0;

/** `act` takes an item and a label, and resolves to what came of it. */
export function showDisputes(disputes, act) {
  [latest, settle] = [disputes, act];
  const open = new Map(disputes.shown.map((dispute) => [dispute.question.id, dispute]));
  const before = places();
  for (const [id, card] of cards) {
    const isSame = card.dataset.drawn === JSON.stringify(open.get(id));
    if (isHeld) card.querySelector("fieldset").disabled = !open.has(id);
    else if (!open.has(id)) (card.remove(), cards.delete(id));
    else if (!isSame) card.replaceWith(drawCard(open.get(id)));
  }
  for (const [id, dispute] of open) {
    if (!cards.has(id)) $("#disputes > div").append(drawCard(dispute));
  }
  $("#disputes").hidden = !cards.size;
  const { total, shown } = disputes;
  const some = shown.length < total ? `, of which ${shown.length} are shown` : "";
  $("#disputes h2").textContent = `${total} dispute${total === 1 ? "" : "s"} to settle${some}`;
  $("#more-disputes").hidden = !some;
  if (!places().startsWith(before)) movedAt = performance.now();
}

const places = () => [...cards].map(([id, card]) => `${id} ${card.offsetTop};`).join("");

/** What lies above keeps its height too, since the verdict's text changes with each answer. */
function hold(isWanted) {
  if (isWanted === isHeld) return;
  isHeld = isWanted;
  const above = $("#above-disputes");
  above.style.height = isHeld ? `${above.getBoundingClientRect().height}px` : "";
  if (!isHeld && latest) showDisputes(latest, settle);
}

function drawCard(dispute) {
  const { question, answers } = dispute;
  const outcome = element("p", { className: "quiet outcome", role: "status" });
  const give = async (label) => {
    if (performance.now() - movedAt < GLANCE_MS) return;
    outcome.textContent = (await settle(question.id, label)) ?? "";
  };
  const given = answers.map(({ label, people }) =>
    element("button", { onclick: () => give(label) }, label, element("small", {}, people)),
  );
  const options = ["", ...latest.classes].map((name) => new Option(name || "Another class…", name));
  const other = latest.classes.length
    ? element("select", {}, ...options)
    : element("input", { placeholder: "Another answer" });
  Object.assign(other, { required: true, ariaLabel: "Another answer" });
  const onsubmit = (event) => {
    event.preventDefault();
    give(other.value);
  };
  const controls = element(
    "fieldset",
    {},
    element("div", { className: "choices" }, ...given),
    element("form", { className: "row", onsubmit }, other, element("button", {}, "Settle")),
  );
  const card = element("article", { className: "card" }, ...drawItem(question), controls, outcome);
  card.dataset.drawn = JSON.stringify(dispute);
  cards.set(question.id, card);
  return card;
}

// A finger leaves the screen between taps, so there it takes a tap elsewhere to let go.
const isInside = (event) => $("#disputes").contains(event.target);
// The notice floats over the page, and may come between a resting pointer and the cards.
const follow = (event) => event.target === $("#outcome") || hold(isInside(event));
addEventListener("pointerover", (event) => event.pointerType === "mouse" && follow(event));
addEventListener("pointerdown", (event) => isInside(event) && hold(true));
addEventListener("click", (event) => isInside(event) || follow(event));
addEventListener("hashchange", () => hold(false));
