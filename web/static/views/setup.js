// What a reader without calls has to do: on their own machine, or to forward to this hub.

import { h } from "../dom.js";
import { language, t } from "../language.js";
import { withCode } from "../widgets.js";
import { lastContacts } from "./contacts.js";

// The address is stated, because this sidecar may have another data folder than the shell's.
const ENV = `buddyledger env --endpoint '${location.origin}'`;
const SHELLS = {
  "bash, zsh": `eval "$(${ENV})"`,
  fish: `${ENV} | source`,
  PowerShell: `${ENV} | Invoke-Expression`,
};
const CONNECT = [
  `forward = "${location.origin}"`,
  'forward_token = "bl_…"',
];
const START = ["buddyledger service install", "buddyledger setup"];

export function setUp(response, feeds) {
  return [
    response.reader == null ? ownMachine(response) : forwarding(response),
    h("div.later", { id: "contacts" }, lastContacts(feeds.contacts)),
  ];
}

function step(name, values, ...more) {
  return h("li", h("h3", t(name, values)), h("p", withCode(t(`${name}.how`))), more);
}

function ownMachine({ product_titles: titles }) {
  const products = new Intl.ListFormat(language, { type: "disjunction" }).format(Object.values(titles));
  const commands = Object.entries(SHELLS).map(([shell, line]) => [
    h("dt", shell),
    h("dd", h("code", line)),
  ]);
  return h(
    "section.panel.set-up",
    h("h2", t("setUp")),
    h("p.lead", t("setUp.lead")),
    h(
      "ol",
      step("setUp.use", { products }),
      step("setUp.telemetry", {}, h("dl.commands", commands)),
      step("setUp.check"),
    ),
    h("p.hub", withCode(t("setUp.hub"))),
  );
}

function forwarding({ is_limited: isLimited }) {
  return h(
    "section.panel.set-up",
    h("h2", t(isLimited ? "forward.yours" : "setUp")),
    h("p.lead", t("forward.lead")),
    stepsToForward(),
  );
}

/** Folded away, for a reader who sees other users' calls and may have none to send. */
export function howToForward() {
  return h(
    "details.how-to",
    { "data-key": "forward" },
    h("summary", { "data-key": "show forward" }, t("forward.ask")),
    h("div.panel.set-up", stepsToForward()),
  );
}

function stepsToForward() {
  const commands = (lines) =>
    h(
      "div.commands",
      lines.map((line) => h("code", line)),
    );
  return h(
    "ol",
    step("forward.token"),
    step("forward.connect", {}, commands(CONNECT)),
    step("forward.start", {}, commands(START)),
    step("forward.check"),
  );
}
