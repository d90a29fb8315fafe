// Which config is in force, and what its last reload had to say.

import {byId, fieldsOf, show} from "./dom.js";
import {joined} from "./format.js";

const fields = fieldsOf(byId("overview"));

/** @param {import("./types.js").Reading} reading */
export function showConfig({status: {generation, needs_restart: pending, last_reload: reload}}) {
  const when = new Date(reload.time).toLocaleString();
  show(fields.config, joined(`Config generation ${generation}`, `${reload.ok ? "loaded" : "reload failed"} ${when}`));
  const failure = [`The last reload failed, so generation ${generation} stays in force.`, ...reload.errors];
  show(fields["reload-errors"], reload.ok ? "" : failure.join("\n"));
  show(fields.restart, pending.length ? `An upgrade or a restart is needed to apply ${pending.join(", ")}.` : "");
  show(fields["reload-warnings"], reload.warnings.join("\n"));
  show(fields["reload-notes"], reload.notes.join("\n"));
}
