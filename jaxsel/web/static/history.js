// A person's own answers, from the latest back.

import { call } from "./api.js";
import { $, element, say } from "./dom.js";
import { drawItem, folded } from "./items.js";
import { correct } from "./labelling.js";

export async function showHistory(by, first = 0) {
  const { answers, total, page_size, form } = await call("history", { by, first });
  const drawCard = (given) => {
    const onclick = () => {
      addEventListener("hashchange", () => correct(given, form), { once: true });
      location.hash = "label";
    };
    const said = given.label === null ? "Skipped" : `You said ${given.label}`;
    const when = new Date(1000 * given.time).toLocaleString();
    return element(
      "article",
      { className: "card" },
      ...drawItem(given.question, folded),
      element(
        "div",
        { className: "row" },
        element("b", {}, said),
        element("span", { className: "quiet" }, when),
        given.is_settled
          ? element("span", { className: "quiet" }, "The owner has settled this item.")
          : element("button", { onclick }, "Change"),
      ),
    );
  };
  const range = `${first + 1} to ${first + answers.length} of ${total}, from the latest back.`;
  say("#range", total ? range : "You have given no answer yet.");
  $("#given").replaceChildren(...answers.map(drawCard));
  const turnTo = (place) => () => showHistory(by, place).then(() => scrollTo(0, 0), () => {});
  Object.assign($("#newer"), { disabled: !first, onclick: turnTo(first - page_size) });
  Object.assign($("#older"), { disabled: first + page_size >= total, onclick: turnTo(first + page_size) });
}
