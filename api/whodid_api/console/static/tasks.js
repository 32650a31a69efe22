// The list of tasks.

import { counted, fill, h, patch } from "./dom.js";
import { forWhom, state, tag, when, withheldNote } from "./events.js";
import { Pane } from "./pane.js";
import { here, to } from "./place.js";
import { ask } from "./session.js";

const PAGE = 30;

export function taskList(element) {
  let limit = PAGE;
  const list = h("div");
  const filter = h("input", { type: "search", placeholder: "Filter tasks", ariaLabel: "Filter tasks" });
  const more = () => {
    limit *= 2;
    pane.show();
  };
  const pane = new Pane(
    list,
    (unattended) => ask("tasks", { text: filter.value, limit }, unattended),
    (found) => {
      const rest = found.next ? h("button", { onclick: more }, "Show older tasks") : !found.tasks.length && "No tasks.";
      patch(list, found.tasks.map(card), rest && h("p.quiet", rest), withheldNote(found, "task"));
    },
  );
  filter.addEventListener("input", () => pane.show());
  fill(element, h("h2", "Tasks"), filter, list);
  return pane;
}

function card(task) {
  const link = h(
    "a.task",
    { key: task.id, href: to({ task: task.id }), ariaCurrent: String(task.id === here().task) },
    h("b.clipped", task.task),
    h("div.quiet.clipped", h("bdi", task.principal), forWhom({ on_behalf_of: task.people.join(", ") }), ` · ${counted(task.events, "event")}`),
    h("div.quiet", when(task.time)),
    h("div", state(task), task.refused > 0 && tag(`${task.refused} refused`, "refused"), task.untrusted && tag("tainted")),
  );
  link.dataset.task = task.id;
  return link;
}
